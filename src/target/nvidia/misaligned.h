// An address must be a multiple of the size of its access. Only the whole of it need be, and the
// registers' part is not known, so an edited access is judged by the others that go through the
// same values of those: the ones that the old code made, and the ones beside it.
#pragma once

#include "ir/target.h"

namespace unkern::nvidia {

std::vector<ir::Finding> find_misaligned(const ir::Function& fresh, const ir::Function& old,
                                         std::span<const ir::Index> old_indices);

}  // namespace unkern::nvidia
