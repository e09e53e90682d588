// Putting changed images back into the file that they came from.
#pragma once

#include "object/container/contents.h"

namespace unkern::container {

struct NewImage {
  Buffer bytes;
  bool has_companions = false;                 // see target/nvidia/cubin/cubin.h
  std::optional<std::uint64_t> unpacked_size;  // if `bytes` are compressed already

  std::uint64_t size() const { return unpacked_size.value_or(bytes.size()); }
};

/// Compresses an image that a fatbin will hold compressed, so that many take little memory.
NewImage packed_ahead(NewImage replacement, const Image& image, const Storage& storage);

/// `contents` is that of `file`, and `images` are by index. The result points into `file`, and all
/// that need not change keeps its bytes. What else the user should know is added to `notes`.
/// Throws Error if an image has no room and cannot be given any.
Rope repack(Bytes file, const Contents& contents, const std::map<std::size_t, NewImage>& images,
            std::vector<std::string>* notes = nullptr);

}  // namespace unkern::container
