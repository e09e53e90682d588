// Where the threads of a warp may be on different paths, from Volta on. They part at a branch that
// each decides for itself, and are surely together again only behind a WARPSYNC of all, or the
// BSYNC of a BSSY that they passed together.
#pragma once

#include "ir/restrictions.h"
#include "target/nvidia/sass/lifter.h"

namespace unkern::sass {

/// As ir::Restrictions has them.
std::vector<std::uint32_t> find_divergent_regions(const ir::Function& function,
                                                  ir::Branches branches);

}  // namespace unkern::sass
