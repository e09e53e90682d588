#pragma once

namespace unkern::runtime {

/// For the calls whose parameters were different before CUDA 12, under the same name. Refuses if
/// the process has loaded such a runtime.
void require_cuda_12();

}  // namespace unkern::runtime
