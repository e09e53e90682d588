#pragma once

#include "ir/call_rules.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::amdgpu {

/// As ir::CallRules::address_lines.
std::string address_lines(const gcn::Processor& processor, const ir::Parts& parts,
                          std::span<const ir::Memory> memory, std::size_t access,
                          std::string_view pair, unsigned wave_size);

}  // namespace unkern::amdgpu
