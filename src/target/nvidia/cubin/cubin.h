#pragma once

#include <unkern/kernel.h>

#include "object/elf/model.h"
#include "target/nvidia/cubin/arch.h"

namespace unkern::nvidia {

inline constexpr std::string_view kTextPrefix = ".text.";
inline constexpr std::string_view kSharedPrefix = ".nv.shared.";
inline constexpr std::string_view kBankPrefix = ".nv.constant";
inline constexpr std::uint32_t kRelocatableBank =
    SHT_LOPROC + 0x64;                              // the section type of bank 0, before linking
inline constexpr std::uint8_t kEntrySymbol = 0x10;  // in st_other

/// A .text section's sh_info has the symbol below and, in older cubins, the register count above.
inline constexpr unsigned kSymbolBits = 24;

struct Cubin {
  Arch target;
  std::vector<Kernel> kernels;  // one for each .text section, in their order
};

/// The result points into `bytes`. Throws Error.
Cubin read_cubin(Bytes bytes);

/// From sm_100, a cubin holds each kernel a second time, in .nv.capmerc.* and .nv.merc.*, in a form
/// from which a driver can make its code again. An edit would be lost, or mixed with the old code.
bool is_companion(std::string_view section_name);

/// Removes them all, since they share one symbol table and one set of debug sections. The result is
/// shaped like the vendor's own cubins that have none.
void drop_companions(elf::Model& elf);

}  // namespace unkern::nvidia
