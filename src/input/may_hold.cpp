#include "input/may_hold.h"

#include <algorithm>

#include "input/impl.h"

namespace unkern::input {
namespace {

constexpr std::size_t kHeadSize = 128 << 10;  // zstd unpacks blocks of this size
constexpr std::size_t kMostNames = 16;

// NVIDIA's tools put both string tables right behind the ELF header, and start each with the same
// name. The null symbol that follows shows where they end.
std::optional<std::string_view> string_tables_in(std::string_view head) {
  using namespace std::string_view_literals;
  constexpr std::string_view kFirstName = "\0.shstrtab\0"sv;
  const std::size_t first = head.find(kFirstName);
  if (first != sizeof(Elf64_Ehdr)) return {};
  const std::size_t second = head.find(kFirstName, first + 1);
  const std::size_t end = head.find(std::string(sizeof(Elf64_Sym), '\0'), second);
  return end != std::string_view::npos ? std::optional(head.substr(0, end)) : std::nullopt;
}

}  // namespace

bool may_hold(const Binary& binary, const Image& image, std::span<const std::string_view> names) {
  if (image.kind != ImageKind::kCubin || image.compression != Compression::kZstd ||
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
