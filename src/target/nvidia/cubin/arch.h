// Which GPU a cubin is for. Up to ELF ABI version 7, e_flags says it all. From version 8 the
// architecture moves up a byte, the virtual one into a note, and later the `a` into .nv.compat.
#pragma once

#include "object/elf/file.h"
#include "target/nvidia/sass/generation.h"

namespace unkern::nvidia {

inline constexpr std::uint8_t kLastOldAbiVersion = 7;

struct Arch {
  unsigned sm = 0;
  unsigned virtual_sm = 0;     // that of the PTX it was compiled from
  bool arch_specific = false;  // sm_90a. Only a fatbin records the f of sm_100f.
  bool old_layout = false;
  std::uint32_t flags = 0;  // e_flags

  const sass::Generation& generation() const { return sass::generation_of(sm); }

  /// "sm_90a"
  std::string name() const;

  /// The flags as the vendor's .headerflags directive spells them.
  std::string header_flags() const;
};

unsigned sm_of(const Elf64_Ehdr& header);

Arch read_target(const elf::File& cubin);

}  // namespace unkern::nvidia
