// Reading listings that show each instruction's word: those of `cuobjdump -sass`, `nvdisasm -hex`
// and `bin2asm -hex`.
#pragma once

#include <string>
#include <vector>

#include "isa/spec.h"

namespace unkern::listing {

struct ShownLine {
  /// With its control bits. The text ends before the semicolon and has numbers for labels. It is
  /// empty where it names a symbol, and so does not say what the word holds.
  isa::Sighting sighting;
  std::size_t number;
};

struct ShownKernel {
  std::string name;
  std::string arch;
  std::size_t arch_line;  // the one that names it; 0 if none does
  std::vector<ShownLine> lines;
};

/// `arch` is that of code whose listing names none. Throws Error for a line that is cut short.
std::vector<ShownKernel> read_shown_code(std::string_view text, const std::string& name,
                                         std::string_view arch);

/// Before a reserved operand, nvdisasm puts a run of blanks whose length depends on the words
/// nearby.
std::string without_padding(std::string text);

}  // namespace unkern::listing
