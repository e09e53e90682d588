// Contexts and their limits. All contexts share the device's memory and modules.
#pragma once

#include "tools/runtime/calls.h"

namespace unkern::runtime {

Handle primary_context();

}  // namespace unkern::runtime
