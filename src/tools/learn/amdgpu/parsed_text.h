// What LLVM printed for a word, cut into its parts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "target/amdgpu/gcn/notation.h"

namespace unkern::gcn::learn {

struct Answer {
  std::string text;  // empty if the word is no instruction, or if LLVM complained of it
  unsigned size = 0;
};

struct ParsedText {
  struct Piece {
    std::string text;
    Separator separator = Separator::kBlank;
    bool is_listed = false;

    bool operator==(const Piece&) const = default;
  };

  explicit ParsedText(const Answer& answer = {});

  std::string mnemonic;  // of a dual instruction, both; the `::` between them is an operand
  std::vector<Piece> operands;
  std::vector<std::string> modifiers;
  unsigned size = 0;

  bool is_legal() const { return !mnemonic.empty(); }
};

/// LLVM prints another number for these in the literal of v_fmamk_f32 and its kin, and in the lanes
/// of DPP8: it takes them for the codes of inline constants. That fault is not learned.
constexpr bool may_be_misread(std::uint64_t value) { return value >= 128 && value < 256; }

/// What stands before its colon.
inline std::string_view name_of(std::string_view modifier) {
  return modifier.substr(0, modifier.find(':'));
}

}  // namespace unkern::gcn::learn
