// How an instruction stops the run. The worker adds the kernel, the instruction and the block.

#pragma once

#include <unkern/device.h>

#include "support/text.h"

namespace unkern::execute {

using Cause = KernelFault::Kind;

struct Trap {
  Cause cause;
  unsigned lane;
  std::string message;  // what the thread does: "reads 4 bytes at …"
};

template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void trap(Cause cause, unsigned lane,
                                                 const Pieces&... pieces) {
  throw Trap{cause, lane, concat(pieces...)};  // NOLINT(bugprone-std-exception-baseclass)
}

}  // namespace unkern::execute
