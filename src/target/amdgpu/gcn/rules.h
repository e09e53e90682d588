// What the hardware asks of an instruction besides that it can be encoded. The tables come from a
// disassembler, which prints any word; llvm-mc refuses a line that breaks one of these rules.
#pragma once

#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {

/// A bit for each slot that is a source of a vector instruction. Those follow its results; of a
/// dual instruction, all operands count.
std::uint32_t find_sources(const Table& table, const Form& form);

/// Whether a number may not be negative, even if its field takes one as bits.
bool is_unsigned(const Table& table, const Form& form, const Slot& slot);

/// The part of a number's range that breaks no rule.
std::pair<std::int64_t, std::int64_t> legal_range(const Table& table, const Form& form,
                                                  const Slot& slot);

inline constexpr const char* kOddRowCause = "a row of vector registers must start at an even one";

struct Breach {
  const Slot* slot = nullptr;  // the operand or modifier to blame; null if no rule is broken
  const char* cause = nullptr;

  explicit operator bool() const { return slot != nullptr; }
};

/// One for each thread. The table must outlive it.
class Rules {
 public:
  explicit Rules(const Table& table);

  /// The first rule that a word of this form breaks. None of its operands may be reserved.
  Breach check(const Form& form, const Word& word);

  /// On gfx12, later releases than LLVM 22 let both halves of a dual instruction read one VGPR.
  void allow_shared_sources() { shares_sources_ |= processor_->major >= 12; }

 private:
  /// What there is to check in the words of one form. The masks have a bit for each slot.
  struct Plan {
    const Form* form = nullptr;
    std::uint32_t operands = 0;  // those that may be more than one VGPR
    std::uint32_t sources = 0;   // of the vector unit
    std::uint32_t aligned = 0;   // those whose rows of vector registers start at an even one
    std::uint32_t first_test = 0;
    std::uint16_t test_count = 0;
    std::uint8_t bus_room = 0;  // for the scalars that it names
  };

  struct Test {
    std::uint8_t rule;
    std::uint8_t slot;
  };

  Plan& place_of(const Form& form);
  const Plan& add_plan(const Form& form);
  Plan make_plan(const Form& form);
  const char* check_register(const Plan& plan, unsigned index, Key key) const;
  const char* check_name(const Plan& plan, unsigned index, Key name) const;

  const Table* table_;
  const Processor* processor_;
  bool shares_sources_ = processor_->version() >= 1250;
  std::array<unsigned, 4> file_sizes_;  // by TokenKind
  std::vector<Plan> plans_;             // a hash table by form, at most half full
  std::size_t plan_count_ = 0;
  std::vector<Test> tests_;
};

}  // namespace unkern::gcn
