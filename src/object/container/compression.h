// LZ4, zstd and zlib, in which containers store images.

#pragma once

#include <memory>

#include <unkern/image.h>

#include "support/bytes.h"

namespace unkern::container {

/// An image's bytes: a view of the file if they are stored plain, and owned otherwise.
struct Unpacked {
  Bytes bytes;
  std::shared_ptr<std::uint8_t[]> storage;
};

/// Throws Error if the format cannot get `size` bytes out of `stored_size`.
void check_unpacked_size(Compression compression, std::uint64_t stored_size, std::uint64_t size);

/// Throws Error unless `stored` unpacks to exactly `size` bytes.
Unpacked unpack(Compression compression, Bytes stored, std::uint64_t size);

// For zlib and zstd data, which need not end where `stored` does. Both throw Error.

/// The first bytes that it unpacks to, `most` at the most.
Buffer unpack_head(Compression compression, Bytes stored, std::size_t most);
/// Where it ends.
std::uint64_t packed_size(Compression compression, Bytes stored);

enum class Effort { kQuick, kUtmost };

/// The inverse of unpack. Throws Error.
Buffer pack(Compression compression, Bytes image, Effort effort);

}  // namespace unkern::container
