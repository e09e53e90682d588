#pragma once

#include <unkern/disassemble.h>

namespace unkern::listing {

/// The lossless listing of the selected kernels.
Problems print_source(const Binary& binary, const DisassembleOptions& options,
                      const TextSink& sink);

}  // namespace unkern::listing
