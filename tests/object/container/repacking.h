// Replacing images with bytes of any kind: containers do not look into them.
#pragma once

#include <gmock/gmock.h>

#include <random>

#include "helpers/files.h"
#include "object/container/compression.h"
#include "object/container/repack.h"

namespace unkern::test {

inline Buffer host_fixture(std::string_view name) {
  return fixture("../hosts/" + std::string(name));
}

/// No packing makes it smaller.
inline Buffer noise(std::size_t size) {
  Buffer bytes(size);
  std::ranges::generate(bytes, std::mt19937(size));
  return bytes;
}

inline std::vector<Buffer> images_in(Bytes file) {
  const container::Contents contents = container::find_contents(file);
  EXPECT_THAT(contents.damage, testing::IsEmpty());
  std::vector<Buffer> images;
  for (const Image& image : contents.images) {
    const container::Storage& storage = contents.storage[image.index];
    container::Unpacked unpacked =
        storage.bundle != nullptr
            ? storage.bundle->open()
            : container::unpack(image.compression, storage.payload, image.size);
    if (const container::BundleEntry* entry = storage.bundle_entry)
      unpacked.bytes = unpacked.bytes.subspan(entry->offset, entry->size);
    images.emplace_back(unpacked.bytes.begin(), unpacked.bytes.end());
  }
  return images;
}

inline Buffer with_image(Bytes file, std::size_t index, const Buffer& image,
                         std::vector<std::string>* notes = nullptr) {
  return container::repack(file, container::find_contents(file), {{index, {image, false}}}, notes)
      .flatten();
}

inline std::string refusal_to_grow(Bytes file) {
  return error_of([&] { with_image(file, 0, noise(9000)); });
}

}  // namespace unkern::test
