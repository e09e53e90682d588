// What a processor has, and where a kernel asks for what it cannot get.
#pragma once

#include "ir/target.h"
#include "target/amdgpu/code_object/references.h"

namespace unkern::amdgpu {

/// The processor is null if it is not known.
ir::Capacity capacity_of(const gcn::Processor* processor, unsigned wave_size);

/// Adds what a kernel declares of LDS and scratch and cannot have. `with_flaws`, also a workgroup
/// that is too large for one compute unit; shipped kernels declare such, and are launched smaller.
void find_excesses(const FunctionSymbol& function, const Kernel& kernel,
                   const gcn::Decoder& decoder, bool with_flaws,
                   std::vector<ir::Contradiction>& found);

/// Whether a workgroup has only half the SIMDs that `capacity_of` counts.
bool is_in_cu_mode(Bytes descriptor, const gcn::Processor& processor);

}  // namespace unkern::amdgpu
