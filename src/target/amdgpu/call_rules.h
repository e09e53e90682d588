#pragma once

#include "ir/call_rules.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::amdgpu {

std::unique_ptr<ir::CallRules> make_call_rules(const gcn::Processor& processor);

}  // namespace unkern::amdgpu
