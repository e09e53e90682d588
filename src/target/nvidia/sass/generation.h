// What differs between NVIDIA's generations, besides their tables.
#pragma once

#include <string_view>

#include "target/nvidia/sass/layout.h"

namespace unkern::sass {

struct Generation {
  unsigned first_sm;
  Layout layout;
  /// All that an opcode may take. In 64-bit words, one with long operands takes fewer.
  Word opcode_bits;
  unsigned guard_shift;  // three bits for the predicate, and one that negates it
  Word reuse_bits;
  Word exit;  // an EXIT
  unsigned most_registers;
  unsigned reserved_registers;  // of those, kept by the hardware; ptxas counts them
};

/// 90 for "sm_90a"; 0 for what is no such name.
unsigned sm_number(std::string_view arch);

/// What has no number is taken to be of the latest.
const Generation& generation_of(unsigned sm);
inline const Generation& generation_of(std::string_view arch) {
  return generation_of(sm_number(arch));
}

}  // namespace unkern::sass
