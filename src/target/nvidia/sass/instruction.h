// Looking into a word without printing it.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/control.h"

namespace unkern::sass {

/// The registers that one field of an instruction stands for.
struct Registers {
  const isa::Field* field;
  unsigned first;
  isa::Use use;  // where the table does not know, a pair that is read and written
  bool known;

  std::string_view kind() const { return field->registers.prefix.view(); }
  bool is_general() const { return field->registers.prefix == isa::ShortName("R"); }

  /// The bits of the field that are set although a pair, or more, must start at a round number.
  Word misaligned_bits(Word word) const { return word & alignment_bits(); }
  Word alignment_bits() const {
    const unsigned alignment = !known || use.width() < 2         ? 1
                               : is_general() && use.width() > 2 ? 4
                                                                 : 2;
    return (isa::lowest_bit(field->mask) * (alignment - 1)) & field->mask;
  }
};

enum class Tops : bool { kSkip, kVisit };

/// RZ, PT and their like are passed over unless asked for.
template <typename Visitor>
void for_each_register(const isa::Table& table, const isa::Form& form, Word word, Visitor visit,
                       Tops tops = Tops::kSkip) {
  for (const isa::RegisterUse& entry : table.get(form.uses)) {
    const isa::Field& field = table.field(entry);
    const isa::Use use = table.use_in(entry, word);
    if ((tops == Tops::kSkip && field.is_top(word)) || use.width() == 0) continue;
    const std::uint8_t guess = field.places > 7 ? 2 : 1;
    visit(Registers{&field, static_cast<unsigned>(field.value(word, 0)),
                    use.known() ? use : isa::Use{guess, guess}, use.known()});
  }
}

Word misaligned_bits(const isa::Table& table, const isa::Form& form, Word word);

/// The field that says which constant bank the instruction reads; null if it reads none.
const isa::Field* bank_field(const isa::Table& table, const isa::Decoded& decoded);

struct ConstantPlace {
  std::uint64_t bank = 0;
  std::uint64_t offset = 0;  // besides any register
  auto operator<=>(const ConstantPlace&) const = default;
};
std::optional<ConstantPlace> constant_read(const isa::Table& table, Word word);

/// A decoded word, as the codec has it.
class Instruction {
 public:
  struct Value {
    const isa::Field* field;
    std::uint64_t number;
    bool is_top;
    bool negated;

    bool is_register() const { return field->notation == isa::Notation::kRegister; }
    bool is_predicate() const { return is_register() && field->places <= 7; }
    bool is_same_register(const Value& other) const {
      return is_register() && field->registers == other.field->registers && number == other.number;
    }
  };

  /// The table must outlive it.
  Instruction(const isa::Table& table, Word word, std::uint64_t address = 0);

  /// Empty for a raw word.
  std::string_view mnemonic() const { return mnemonic_; }
  /// The mnemonic's own, each with its dot.
  std::vector<std::string_view> modifiers() const;
  bool has(std::string_view modifier) const;
  /// Whether that name or modifier stands among its operands.
  bool names(std::string_view word) const;

  /// Its registers and numbers, without the predicates.
  std::span<const Value> values() const { return std::span(values_).first(value_count_); }
  /// The fields of its registers and predicates, without the guard's.
  std::vector<const isa::Field*> registers() const;
  /// The field of the register that has `.reuse`; null if none has.
  const isa::Field* reused() const;

  /// Null if no field shows one.
  const isa::Field* guard() const { return guard_; }
  bool is_guarded() const { return is_guarded_; }
  bool has_negated_guard() const { return has_negated_guard_; }
  /// The field of its last number; null if it has none.
  const isa::Field* last_number() const { return last_number_; }
  bool reads_memory() const { return has_brackets_; }
  /// Whether it names a register that a listing showed too seldom to give it a field.
  bool has_fixed_register() const { return has_fixed_register_; }

 private:
  enum class Part : std::uint8_t { kGuard, kOperation, kOperands };

  template <typename Visitor>
  void for_each_atom(Visitor visit) const;

  const isa::Table& table_;
  std::optional<isa::Decoded> decoded_;
  std::string_view mnemonic_;
  std::array<Value, 8> values_;
  std::size_t value_count_ = 0;
  const isa::Field* guard_ = nullptr;
  const isa::Field* last_number_ = nullptr;
  bool is_guarded_ = false;
  bool has_negated_guard_ = false;
  bool has_brackets_ = false;
  bool has_fixed_register_ = false;
};

}  // namespace unkern::sass
