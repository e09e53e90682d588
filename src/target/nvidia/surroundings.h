// What lifting needs to know of a kernel besides its words, from its cubin or from its listing.

#pragma once

#include <unkern/binary.h>

#include "target/nvidia/sass/addresses.h"
#include "target/nvidia/sass/lifter.h"

namespace unkern::nvidia {

sass::Surroundings surroundings_of(const Module& module, const Kernel& kernel, sass::Lifter& lifter,
                                   const sass::Code& code);
sass::Surroundings surroundings_of(const ir::Function& listed, sass::Roles& roles);

/// What `dis` would find in the code of a listing.
sass::CodeAddresses find_addresses(const ir::Function& listed, sass::Roles& roles);

}  // namespace unkern::nvidia
