/// @file
/// AMD's instructions, gfx6 to gfx10, in the words of CLRadeonExtender's clrxdisasm.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <unkern/selection.h>

namespace unkern::clrx {

/// How each instruction line is printed.
struct CodeOptions {
  bool floats = false;                ///< a literal's value as a float, in a comment
  bool hex_code = false;              ///< each instruction's words, in a comment
  bool positions = false;             ///< each instruction's offset, in a comment
  bool buggy_float_literals = false;  ///< the rules for literals that CLRX had up to 0.1.2
  bool wave32 = false;                ///< for gfx10, which is otherwise wave64 in this style
};

/// A name for an offset in the section.
struct Label {
  std::uint64_t offset = 0;
  std::string name;
};

/// Prints in place of the literal that starts at `offset`.
struct Relocation {
  enum class Part : std::uint8_t {
    kWhole,   ///< `symbol+8`
    kLow32,   ///< `(symbol+8)&0xffffffff`
    kHigh32,  ///< `(symbol+8)>>32`
  };

  std::uint64_t offset = 0;
  Part part = Part::kWhole;
  std::string symbol;
  std::int64_t addend = 0;
};

/// Some of a section's code. All offsets are from the start of the section.
struct Fragment {
  std::span<const std::uint8_t> code;
  std::uint64_t start = 0;  ///< the offset of the first byte of `code`
  unsigned section = 0;     ///< a branch target that has no name is `.L<offset>_<section>`
  std::vector<Label> labels;
  std::vector<Relocation> relocations;
};

/// Streams the lines of a fragment, with all of its labels. `processor` is a name such as
/// "gfx906" or "Tahiti". Throws Error unless it is one of gfx6 to gfx10.
void disassemble(const Fragment& fragment, std::string_view processor, const CodeOptions& options,
                 const TextSink& sink);

}  // namespace unkern::clrx
