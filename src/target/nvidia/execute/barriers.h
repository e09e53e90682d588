#pragma once

#include "target/nvidia/execute/warp.h"

namespace unkern::execute {

/// No barrier waits for threads that have exited.
void count_exit(Warp& warp);

}  // namespace unkern::execute
