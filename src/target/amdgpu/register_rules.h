#pragma once

#include "ir/register_rules.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::amdgpu {

std::unique_ptr<ir::RegisterRules> make_register_rules(const gcn::Processor& processor);

}  // namespace unkern::amdgpu
