// What the readers of pasted text share: its lines, and the marks by which each tool is known.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/source.h"

namespace unkern::compat {

struct PastedLine {
  std::size_t number;
  std::string_view whole;
  std::string_view code;  // without its comments; a piece of the Source
};

/// Those that are not blank. `text` is what the source was made from.
std::vector<PastedLine> pasted_lines(std::string_view text, const Source& source);

/// Text whose lines keep their numbers, as far as the lines added between them allow.
class Rewritten {
 public:
  void add(std::size_t number, std::string_view line);
  std::string take() && { return std::move(text_); }

 private:
  std::string text_;
  std::size_t count_ = 0;
};

/// Blanks and letter case aside.
std::string squeezed(std::string_view text);

/// The `/*01f0*/` that starts a line of NVIDIA's tools.
std::optional<std::uint64_t> vendor_address(std::string_view line);

/// The `wait:read:write:yield:stall` of maxas or Triton that starts a line; empty if there is none.
std::string_view colon_code(std::string_view line);

/// What follows the slashes in llvm-objdump's `// 0000000001f0: BF810000`; empty if there is none.
std::string_view llvm_comment(std::string_view line);

/// Whether it starts the text between two kernels' code, in the listings of NVIDIA's tools.
bool is_vendor_heading(std::string_view line);

/// Whether it says which file or section follows, in llvm-objdump's.
bool is_llvm_heading(std::string_view line);

}  // namespace unkern::compat
