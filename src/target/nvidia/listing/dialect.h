#pragma once

#include "text/dialect.h"

namespace unkern::nvidia {

Dialect dialect_of(unsigned sm);

}  // namespace unkern::nvidia
