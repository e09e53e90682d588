// Cubins and code objects that lie among other data with nothing around them, as `ld -b binary`,
// `.incbin`, `#embed` and bin2c leave them. Only an image's own tables say where it ends.
#pragma once

#include <optional>

#include <unkern/image.h>

#include "support/bytes.h"

namespace unkern::container {

/// None unless `bytes` start like an ELF file for a GPU.
std::optional<ImageKind> kind_of_elf(Bytes bytes);

struct BareImage {
  ImageKind kind;
  std::uint64_t size;  // if it is damaged, at least to the end of its section table
  std::string damage;  // empty if all its parts are there
};

/// The ELF file for a GPU that `bytes` start with. None unless its section table is there and has a
/// section of names, since a program that writes such files holds headers among its constants.
std::optional<BareImage> measure_bare_image(Bytes bytes);

}  // namespace unkern::container
