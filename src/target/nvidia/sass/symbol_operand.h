// Operands that name a variable of the module: `32@lo(counts+8)` and `32@hi(counts+8)`, as nvdisasm
// spells the halves of an address, and `c[0x3][table+4]`.
#pragma once

#include <optional>

#include "target/nvidia/isa/lexer.h"
#include "target/nvidia/isa/word.h"

namespace unkern::sass {

/// That of `__constant__` variables.
inline constexpr unsigned kVariableBank = 3;

struct SymbolOperand {
  enum class Kind : std::uint8_t { kLowHalf, kHighHalf, kConstant };

  Kind kind;
  std::string_view text;  // the part of the instruction that stands for a number
  std::string_view name;  // bare or in quotes
  std::int64_t addend = 0;
};

/// An instruction with such an operand.
struct SymbolUse {
  std::size_t index;
  SymbolOperand operand;
  isa::Word field = 0;  // for a constant, the bits of its offset
  unsigned step = 1;    // what the lowest of those stands for
};

/// Blames one that is malformed.
std::optional<SymbolOperand> find_symbol_operand(std::string_view text,
                                                 std::span<const isa::RegisterClass> registers);

}  // namespace unkern::sass
