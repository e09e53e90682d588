// An instruction's text, slot by slot.
#pragma once

#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {

/// Room for any text without a symbol, and for what writing it scribbles on.
inline constexpr std::size_t kTextRoom = 10 << 10;

struct TextOptions {
  /// In how it writes constants and halves of registers. Otherwise it follows llvm-objdump.
  bool lossless = false;
  std::string_view symbol;  // in place of the branch target or the literal, up to three times
};

/// What llvm-objdump prints for an instruction that has a form. The text is exact if it is sure to
/// assemble to the same bytes, given lossless constants.
Written write_text(char* out, const Table& table, const Instruction& instruction,
                   const TextOptions& options);

/// Whether an expression that stands in no `lit(…)` or `lit64(…)` gets a literal of 64 bits.
bool takes_wide_literal(const Lookup& lookup, std::string_view expression);

}  // namespace unkern::gcn
