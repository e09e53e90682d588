// Printing code as other tools do.

#pragma once

#include <unkern/disassemble.h>

namespace unkern::compat {

/// Whether a style is for the vendor of such an image.
bool has_style(ImageKind kind, Style style);

/// Whether Triton, which reads cuobjdump's text, would see the image.
bool triton_shows(const Binary& binary, const Image& image);

/// For any style but the source style. They throw Error.
Problems print(const Binary& binary, const DisassembleOptions& options, const TextSink& sink);
void print_bare(std::span<const std::uint8_t> code, const Table& table, std::uint64_t base,
                const Format& format, const TextSink& sink);

}  // namespace unkern::compat
