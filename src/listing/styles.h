// Each style prints what surrounds the instruction lines; sass::Printer prints those.
#pragma once

#include <unkern/disassemble.h>

namespace unkern::listing {

Problems print_source(const Binary& binary, const DisassembleOptions& options,
                      const TextSink& sink);
Problems print_cuobjdump(const Binary& binary, const DecodeOptions& options, const TextSink& sink);

}  // namespace unkern::listing
