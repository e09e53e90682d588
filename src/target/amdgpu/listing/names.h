// How an operand names what lies outside its function. A name is used only if it leads back to the
// same place; a symbol whose name does not goes by its number.
#pragma once

#include "target/amdgpu/code_object/references.h"

namespace unkern::amdgpu {

struct Place {
  std::string name;
  std::int64_t addend;
};

/// One that no label could be taken for.
std::string symbol_name(const CodeObject& object, std::uint32_t symbol);

/// From a symbol, a function that has none, or else a section.
std::optional<Place> name_place(const CodeObject& object, std::uint64_t address);

/// "helper+0x10" for a branch, "table@rel32@lo+pc+0x10" for a literal.
std::string distance_text(const Place& place, Field::Kind kind);

/// `sum` is the addition to the program counter that the relocation fills in, if it is one.
std::string relocation_text(const CodeObject& object, const elf::Relocation& relocation,
                            const Reference* sum);

}  // namespace unkern::amdgpu
