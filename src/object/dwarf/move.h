#pragma once

#include "object/dwarf/section.h"

namespace unkern::dwarf {

/// Passes every address in an image's debug and unwinding sections through `move`, and rewrites
/// those in which one changes. The symbols must still have their old values. Throws Error for a
/// section that cannot be read, or that is not known to hold no address.
void move_addresses(elf::Model& elf, const Conventions& conventions, const Mover& move);

bool is_debug_section(const elf::Model::Section& section);

}  // namespace unkern::dwarf
