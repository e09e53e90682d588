// What a function computes and what it agrees on with its launch, with all that its code object
// says of it.
#pragma once

#include "ir/installer.h"
#include "target/amdgpu/code_object/code_object.h"
#include "target/amdgpu/gcn/describer.h"

namespace unkern::amdgpu {

ir::Semantics semantics_of(gcn::Describer& describer, const ir::Function& function,
                           std::optional<ir::Placed> placed);

ir::Contract contract_of(const FunctionSymbol& function, const gcn::Processor& processor);

}  // namespace unkern::amdgpu
