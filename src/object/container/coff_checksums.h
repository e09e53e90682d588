// The two checksums of Windows files.
#pragma once

#include "support/rope.h"

namespace unkern::container::coff {

/// For a linked file whose own checksum field holds zero.
std::uint32_t file_checksum(const Rope& file);

/// For the SectionDefinition of an object's section.
std::uint32_t section_checksum(Bytes content);

}  // namespace unkern::container::coff
