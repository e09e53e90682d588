#pragma once

#include "target/amdgpu/gcn/processor.h"
#include "text/dialect.h"

namespace unkern::amdgpu {

/// With no processor, it has no predefined symbols.
Dialect dialect_of(const gcn::Processor* processor);

}  // namespace unkern::amdgpu
