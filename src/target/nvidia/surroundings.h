// What lifting needs to know of a kernel besides its words, from its cubin or from its listing.

#pragma once

#include <unkern/binary.h>

#include "target/nvidia/sass/lifter.h"

namespace unkern::nvidia {

sass::Surroundings surroundings_of(const Module& module, const Kernel& kernel, sass::Lifter& lifter,
                                   const sass::Code& code);
sass::Surroundings surroundings_of(const ir::Function& listed, sass::Roles& roles);

}  // namespace unkern::nvidia
