// Taking apart the listings of bin2asm and asm2bin, plain, with -hex, and with -printBlocks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/nvidia/sass/layout.h"

namespace unkern::compat {

struct Bin2asmLine {
  std::size_t number;
  std::uint64_t address;
  std::string_view text;                 // without its semicolon; empty for BINCODE
  std::optional<std::uint64_t> word;     // that of -hex or BINCODE
  std::optional<std::uint32_t> control;  // its SCHI value
  bool follows_control_word;

  isa::Word whole_word() const {
    return word.value_or(0) | isa::Word{control.value_or(0)} << sass::kControlShift;
  }
};

struct Bin2asmKernel {
  struct Label {
    std::size_t line;  // an index
    std::string_view name;
  };

  std::size_t first_line = 0;
  std::string_view name;
  std::string arch;
  std::size_t arch_line = 0;
  std::optional<std::uint32_t> shared;
  std::optional<std::uint32_t> frame;
  std::optional<std::uint32_t> stack;
  std::vector<Bin2asmLine> lines;
  std::vector<Label> labels;
};

/// By its first lines.
bool is_bin2asm(std::string_view text);

/// The result points into `text`. `arch` is that of code whose listing names none. Throws Error.
std::vector<Bin2asmKernel> read_bin2asm(std::string_view text, const std::string& name,
                                        std::string_view arch);

}  // namespace unkern::compat
