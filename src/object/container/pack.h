#pragma once

#include <unkern/image.h>

#include "support/bytes.h"

namespace unkern::container {

enum class Effort { kQuick, kUtmost };

/// The inverse of unpack. Throws Error.
Buffer pack(Compression compression, Bytes image, Effort effort);

}  // namespace unkern::container
