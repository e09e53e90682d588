#pragma once

#include "text/dialect.h"

namespace unkern::target {

/// By what follows `.target` or `.amdgcn_target`. Until that is known, llvm-mc's rules hold.
Dialect dialect_of(std::string_view arch);

}  // namespace unkern::target
