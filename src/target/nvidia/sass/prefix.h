// The start of an instruction's line, in any generation.
#pragma once

#include <string>

#include "target/nvidia/sass/control.h"
#include "target/nvidia/sass/kepler_control.h"

namespace unkern::sass {

/// It may scribble on Control::kPrefixRoom bytes.
inline char* write_prefix(char* out, Word word, Scheduling scheduling) {
  if (scheduling == Scheduling::kScoreboards) return Control::of(word).write(out);
  return scheduling == Scheduling::kByte ? kepler::write_prefix(out, word) : out;
}

/// ".inst 0x…", and for a 64-bit word the control bits that no prefix has, as hidden bits.
std::string raw_text(Word word, const Layout& layout, std::string_view directive = ".inst");

/// That with its indent and, since a 64-bit word does not hold its control code, a prefix.
std::string raw_line(Word word, const Layout& layout);

}  // namespace unkern::sass
