// What a driver puts into constant bank 0, before a kernel's parameters. The places are those from
// which ptxas reads PTX's special registers.

#pragma once

#include "target/nvidia/execute/lanes.h"

namespace unkern::execute {

struct Launch;

/// Whether it is one of those, or belongs to the parameters.
bool is_known_word(unsigned sm, u32 offset);

void fill_driver_bank(const Launch& launch, u8* bank);

}  // namespace unkern::execute
