// Which registers some lines destroy, and must give back.

#pragma once

#include "transform/registers/spiller.h"

namespace unkern::transform {

/// Has the spiller save what the `.preserve` blocks ask for. A run of new lines with virtual
/// registers is such a block too, of the flags.
void preserve_registers(VirtualCode& code, const ir::Budget& budget, std::optional<ir::Placed> old,
                        Spiller& spiller);

}  // namespace unkern::transform
