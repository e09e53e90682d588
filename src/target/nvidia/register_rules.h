#pragma once

#include "ir/register_rules.h"

namespace unkern::nvidia {

std::unique_ptr<ir::RegisterRules> make_register_rules(unsigned sm);

}  // namespace unkern::nvidia
