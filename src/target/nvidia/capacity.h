#pragma once

#include "ir/target.h"

namespace unkern::nvidia {

ir::Capacity capacity_of(std::string_view arch, const Kernel& kernel);

}  // namespace unkern::nvidia
