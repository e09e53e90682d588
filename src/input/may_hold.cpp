#include "input/may_hold.h"

#include <algorithm>

#include "input/impl.h"
#include "target/images.h"

namespace unkern::input {
namespace {

constexpr std::size_t kHeadSize = 128 << 10;  // zstd unpacks blocks of this size
constexpr std::size_t kMostNames = 16;

}  // namespace

bool may_hold(const Binary& binary, const Image& image, std::span<const std::string_view> names) {
  const auto string_tables_in = target::vendor_of(image.kind).string_tables;
  if (string_tables_in == nullptr || image.compression != Compression::kZstd ||
      image.size <= kHeadSize || names.size() > kMostNames)
    return true;
  const container::Storage& storage = binary.impl().contents.storage[image.index];
  if (!storage.entry) return true;
  Buffer head;
  binary.impl().file.use([&](Bytes /*all*/) {
    head = container::unpack_head(image.compression, storage.payload, kHeadSize);
  });
  const auto tables = string_tables_in(as_text(head));
  return !tables || std::ranges::any_of(names, [&](std::string_view name) {
    return memmem(tables->data(), tables->size(), name.data(), name.size()) != nullptr;
  });
}

}  // namespace unkern::input
