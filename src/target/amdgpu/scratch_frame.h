// Where AMD code spills to: scratch, behind what the kernel has of it already.

#pragma once

#include "ir/register_rules.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::amdgpu {

/// A kernel that makes calls has the descriptor of its scratch in these, which callees preserve.
inline constexpr unsigned kSgprsKeptForScratch = 96;
inline constexpr unsigned kBufferSgprs = 4;

/// The function's lines name the registers `named`, and it may have `sgprs` scalar ones.
std::unique_ptr<ir::Frame> make_scratch_frame(const gcn::Processor& processor,
                                              const ir::Function& function,
                                              const ir::RegisterSet& named, unsigned sgprs);

/// Puts the `more_frame` of an assembled function into its descriptor and metadata, and asks for
/// the SGPRs that its first lines expect.
void grow_scratch(const gcn::Processor& processor, ir::Function& function);

}  // namespace unkern::amdgpu
