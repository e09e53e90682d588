// After a cubin has gained or lost sections: their order, their offsets and the program headers.
#pragma once

#include "object/elf/model.h"

namespace unkern::nvidia {

/// Moves the sections from `first_new` on to where the vendor's tools have their kind, leaves out
/// the inactive ones, and lays the file out afresh. Throws Error.
Buffer write_arranged(elf::Model elf, std::size_t first_new, bool parameters_last);

/// Whether the cubin has each kernel's bank 0 behind all else, as newer tools do.
bool has_parameters_last(const elf::Model& elf);

}  // namespace unkern::nvidia
