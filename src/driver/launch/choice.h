// Which kernel `unkern launch` runs.
#pragma once

#include <unkern/binary.h>
#include <unkern/selection.h>

namespace unkern::launching {

struct ChosenKernel {
  Module module;
  const Kernel* kernel;
};

/// The one entry point that is selected. If the file has it for several architectures, that is the
/// newest; or the newest that runs on `gpu`, such as "sm_86", unless that is empty. Throws Error.
ChosenKernel choose_kernel(const Binary& binary, const Scope& scope, std::string_view gpu);

}  // namespace unkern::launching
