// Matching a line's tokens against the slots of one form.
#pragma once

#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {

/// Why a form does not fit.
struct Miss {
  enum class Cause : std::uint8_t {
    kNone,
    kStrayToken,
    kMissingOperand,
    kWrongOperand,
    kOddRow,
    kWrongDecoration,
    kSecondLiteral,
    kMissingModifier,
    kWrongModifier,
    kRepeatedModifier,
    kContradiction,
    kWrongListSize,
    kSloppyCounters,
    kMisreadByLlvm,  // llvm-mc takes it, and gives another value
  };

  Cause cause = Cause::kNone;
  std::size_t token = 0;  // the tokens' count if one is missing
  const Form* form = nullptr;
  const Slot* slot = nullptr;
  std::uint32_t lookup = Slot::kAbsent;
  std::size_t progress = 0;  // how many tokens did fit
};

/// A line, and how to read it.
struct Line {
  std::string_view text;
  std::span<const Token> tokens;
  Checking checking = Checking::kChecked;
  /// What llvm-mc can do without may be missing: a `vcc` that no bit says, or an offset of 0.
  bool is_lenient = false;
};

/// Sets `encoded` if there is no miss.
Miss match(const Table& table, const Form& form, const Line& line, Encoded& encoded);

/// The token that a slot takes from a line that matches. Null if it takes none.
const Token* find_token(const Table& table, const Form& form, const Line& line, const Slot& slot);

}  // namespace unkern::gcn
