// What the assembler makes of a line.
#pragma once

#include <optional>
#include <string_view>

#include "support/bytes.h"
#include "target/amdgpu/gcn/word.h"

namespace unkern::gcn {

/// An operand that is a label or an expression of symbols. Its bytes are left zero.
struct Fixup {
  enum class Kind : std::uint8_t {
    kBranch,  // two bytes: see branch_field()
    kLiteral32,
    kLiteral64,  // for `lit64(…)`, and for an expression with `@rel64`, `@abs64` or `@gotpcrel`
  };

  Kind kind;
  std::uint8_t offset;          // from the instruction's start
  std::string_view expression;  // a piece of the line: ".L3", "table@rel32@lo+4", "(.L1-.L0)>>32"
};

struct Encoded {
  Word word;
  std::uint8_t size = 0;
  std::optional<Fixup> fixup;

  Bytes bytes() const { return {word.bytes(), size}; }
};

}  // namespace unkern::gcn
