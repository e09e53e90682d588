#pragma once

#include "ir/function.h"

namespace unkern::passes {

/// Its `.variable` line; with no alignment if that is 0. Throws Error.
std::string directive_of(const ir::Variable& variable);

}  // namespace unkern::passes
