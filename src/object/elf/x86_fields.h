// The length of an x86-64 instruction, and where its numbers are. Patching needs no more, and must
// work where the decoder that `prototypes` loads is not installed.
#pragma once

#include "support/bytes.h"

namespace unkern::elf {

/// Offsets from the instruction's start. That of a field which it lacks is its size.
struct X86Fields {
  std::size_t size;
  std::size_t displacement;
  std::size_t immediate;  // a branch's distance is none
  bool is_relative;       // the displacement counts from the instruction's end
  bool is_lea;            // it makes an address, and touches no memory
};

/// Bytes beyond `code` count as zeros. What is no instruction still has a size of one or more.
X86Fields find_x86_fields(Bytes code);

}  // namespace unkern::elf
