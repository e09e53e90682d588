// What a kernel computes and what it agrees on with its launch, with all that its cubin says of it.
#pragma once

#include "ir/installer.h"
#include "target/nvidia/sass/describer.h"
#include "target/nvidia/sass/printer.h"

namespace unkern::nvidia {

ir::Semantics semantics_of(sass::Describer& describer, sass::Printer& printer,
                           const ir::Function& function, std::optional<ir::Placed> placed);

ir::Contract contract_of(sass::Printer& printer, ir::Placed placed, const ir::Function* listed);

}  // namespace unkern::nvidia
