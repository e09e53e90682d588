// From sm_100, a cubin holds each kernel a second time, in .nv.capmerc.* and .nv.merc.*, in a form
// from which a driver can make its code again. An edit would be lost, or mixed with the old code.
#pragma once

#include "object/elf/model.h"

namespace unkern::nvidia {

bool is_companion(std::string_view section_name);

/// Removes them all, since they share one symbol table and one set of debug sections. The result is
/// shaped like the vendor's own cubins that have none.
void drop_companions(elf::Model& elf);

}  // namespace unkern::nvidia
