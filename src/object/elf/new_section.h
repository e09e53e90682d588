#pragma once

#include "object/elf/model.h"

namespace unkern::elf {

/// Adds a section behind all that are loaded, as if the file had been read with it, and returns its
/// index. In a linked file it gets an address and a segment, and no other address changes until the
/// file is written. Throws Error.
std::size_t append_loaded_section(Model& model, Model::Section section);

/// Numbers the sections of a linked file anew, as a linker would. llvm-strip relies on that: it
/// does not adjust dynamic symbols when it removes a section before theirs.
void put_loaded_sections_first(Model& model);

}  // namespace unkern::elf
