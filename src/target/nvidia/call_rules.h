#pragma once

#include "ir/call_rules.h"

namespace unkern::nvidia {

std::unique_ptr<ir::CallRules> make_call_rules(unsigned sm);

}  // namespace unkern::nvidia
