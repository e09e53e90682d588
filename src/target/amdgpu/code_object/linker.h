// Linking one object, as `ld.lld -shared` does.
#pragma once

#include "target/amdgpu/code_object/code_object.h"

namespace unkern::amdgpu {

/// What an assembler leaves to a linker. The first section and the first symbol stand for none.
struct Unlinked {
  struct Relocation : elf::Relocation {
    std::size_t section = 0;
    const char* at = nullptr;  // the line to blame
  };

  std::vector<elf::Model::Section> sections = std::vector<elf::Model::Section>(1);
  std::vector<elf::Model::Symbol> symbols = std::vector<elf::Model::Symbol>(1);
  std::vector<Relocation> relocations;

  /// These return the index of what they add.
  std::size_t add_section(std::string_view name, Elf64_Word type, Elf64_Xword flags,
                          Elf64_Xword alignment);
  std::uint32_t add_symbol(std::string_view name, const Elf64_Sym& entry, std::size_t section);
};

/// Whether a symbol of that name is for the assembler alone, unless it is made global.
inline bool is_temporary(std::string_view name) { return name.starts_with(".L"); }

/// A section of this name goes first in `.bss`.
inline constexpr std::string_view kCommonSection = "COMMON";

/// Whether a section is `stem`, or is named after it as `.text.kernel` is after `.text`.
bool is_part_of(std::string_view name, std::string_view stem);
/// That of the section which a linker puts it into.
std::string_view output_name(std::string_view name);

/// A lean image lacks what lld adds for a host's loader: the GNU hash table, and the segments for
/// the stack and for what is read-only once it is relocated.
enum class Linking : bool { kLean, kAsLld };

/// `version` is 4, 5 or 6. Throws Fault for a relocation that no loader could apply.
elf::Model link(Unlinked object, const TargetId& target, unsigned version, Linking linking);

}  // namespace unkern::amdgpu
