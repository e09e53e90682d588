#pragma once

#include "ir/installer.h"
#include "target/amdgpu/listing/function_info.h"

namespace unkern::amdgpu {

/// A function from a listing, and the one whose place it takes.
struct Edit {
  const ir::Function& listed;
  const FunctionSymbol& old;  // it has its code only if the base says so
  ir::Base base;
  gcn::Decoder decoder;

  FunctionInfo& own() const { return info_of(listed); }
  bool has_old_code() const { return base == ir::Base::kOldCode; }
  const char* line_at(std::uint64_t offset) const { return own().lines[offset / 4]; }
};

}  // namespace unkern::amdgpu
