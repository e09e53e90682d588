// Reading listings that show each instruction's word: those of `cuobjdump -sass`, `nvdisasm -hex`
// and `bin2asm -hex`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/nvidia/isa/spec.h"

namespace unkern::compat {

struct ShownLine {
  /// With its control bits. The text ends before the semicolon and has numbers for labels. It is
  /// empty where it names a symbol, and so does not say what the word holds.
  isa::Sighting sighting;
  std::size_t number;
  bool has_control = true;  // unless its control word is not shown
};

struct ShownKernel {
  std::string name;
  std::string arch;
  std::size_t arch_line;  // the one that names it; 0 if none does
  std::vector<ShownLine> lines;

  /// Whether it is Kepler code that was compiled so.
  bool lacks_control_words() const;
  /// A bare tail has one NOP more than the bundle that stands for it. Null if there is none.
  const ShownLine* surplus_line() const;
};

/// `arch` is that of code whose listing names none. Throws Error for a line that is cut short.
std::vector<ShownKernel> read_shown_code(std::string_view text, const std::string& name,
                                         std::string_view arch);

/// The same for lines picked from the vendor's listings. Those that are cut short are left out.
std::vector<ShownKernel> read_shown_words(std::string_view text, const std::string& name,
                                          std::string_view arch);

/// As raw words, since the words are all there is to it.
std::string shown_code_as_source(std::span<const ShownKernel> kernels);

/// The function whose code this line starts; empty for a section that holds none.
std::optional<std::string_view> function_named(std::string_view line);

/// The architecture that this line names, unless it says no more than `known` does.
std::optional<std::string> arch_named(std::string_view line, std::string_view known);

/// Before a reserved operand, nvdisasm puts a run of blanks whose length depends on the words
/// nearby.
std::string without_padding(std::string text);

}  // namespace unkern::compat
