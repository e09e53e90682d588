// Matching a line's tokens against the slots of one form.
#pragma once

#include <span>

#include "gcn/encoded.h"
#include "gcn/table.h"

namespace unkern::gcn {

/// Why a form does not fit.
struct Miss {
  enum class Cause : std::uint8_t {
    kNone,
    kStrayToken,
    kMissingOperand,
    kWrongOperand,
    kWrongDecoration,
    kSecondLiteral,
    kMissingModifier,
    kWrongModifier,
    kRepeatedModifier,
    kContradiction,
  };

  Cause cause = Cause::kNone;
  std::size_t token = 0;  // the tokens' count if one is missing
  const Slot* slot = nullptr;
  std::uint32_t lookup = Slot::kAbsent;
  std::size_t progress = 0;  // how many tokens did fit
};

/// Sets `encoded` if there is no miss. If it `is_lenient`, operands that llvm-mc can do without may
/// be missing: a `vcc` that no bit says, and an offset of 0 at the end.
Miss match(const Table& table, const Form& form, std::span<const Token> tokens, bool is_lenient,
           Encoded& encoded);

}  // namespace unkern::gcn
