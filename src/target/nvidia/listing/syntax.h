#pragma once

#include "ir/syntax.h"

namespace unkern::nvidia {

inline constexpr ir::LineSyntax kLineSyntax{.has_prefixes = true};

const ir::Syntax& syntax();

}  // namespace unkern::nvidia
