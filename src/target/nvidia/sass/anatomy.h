// Looking into a word without printing it.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/control.h"
#include "target/nvidia/sass/properties.h"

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

/// The mnemonic, and the registers and numbers after it.
class Anatomy {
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

  /// For a raw word, the mnemonic is empty.
  Anatomy(const isa::Table& table, Word word, std::uint64_t address);

  std::string_view mnemonic() const { return mnemonic_; }
  bool has(std::string_view modifier) const;
  /// Without the predicates.
  std::span<const Value> values() const { return std::span(values_).first(value_count_); }
  bool is_guarded() const { return guarded_; }
  bool reads_memory() const { return brackets_; }

 private:
  std::string_view mnemonic_;
  std::array<std::string_view, 8> modifiers_;
  std::array<Value, 8> values_;
  std::size_t modifier_count_ = 0;
  std::size_t value_count_ = 0;
  bool guarded_ = false;
  bool brackets_ = false;
};

/// What an opcode has to do with where code lies.
enum class Role : std::uint8_t {
  kUnseen,
  kNone,
  kRelative,  // some form of it holds a relative address, and that is all
  kExit,
  kCall,
  kReturn,  // or another way back to an address that a stack holds
  kJumpTable,
  kAbsoluteJump,
  kProgramCounter,
  kBarrier,
  kRegisterGrant,
  kUnknown,  // the table has no such opcode
};

/// Never kRelative, which only a table's forms can tell.
Role role_of(const ir::Properties& properties);

/// The roles of a table's opcodes, found without decoding a word.
class Roles {
 public:
  explicit Roles(const isa::Table& table);

  Role of(Word word) {
    Role& role = roles_[table_.opcode_of(word)];
    if (role == Role::kUnseen) [[unlikely]]
      role = look_up(word);
    return role;
  }

  /// For a raw word: whether it might hold a code address.
  bool may_branch(Word word) {
    const Role role = of(word);
    return role != Role::kNone && role != Role::kBarrier && role != Role::kRegisterGrant;
  }

 private:
  Role look_up(Word word) const;

  const isa::Table& table_;
  std::vector<std::pair<std::span<const isa::FormIndex>, const ListedOpcode*>> named_;
  std::vector<Role> roles_;  // by opcode
};

}  // namespace unkern::sass
