// Bounds-checked access to untrusted bytes. Parsers index their input through nothing else.
// Each function takes `what`, the name of the thing being read, for the error message.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace unkern {

static_assert(std::endian::native == std::endian::little, "GPU binaries are read in host order");

using Bytes = std::span<const std::uint8_t>;
using Buffer = std::vector<std::uint8_t>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

[[noreturn]] void throw_out_of_bounds(Bytes bytes, std::uint64_t offset, std::uint64_t size,
                                      std::string_view what);

inline bool fits(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

inline Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size, std::string_view what) {
  if (!fits(bytes, offset, size)) throw_out_of_bounds(bytes, offset, size, what);
  return bytes.subspan(offset, size);
}

/// The bytes of `count` items, checked before the caller allocates anything for them.
Bytes slice_array(Bytes bytes, std::uint64_t offset, std::uint64_t count, std::size_t item_size,
                  std::string_view what);

/// A little-endian integer or a struct of them, at any alignment.
template <typename T>
requires std::is_trivially_copyable_v<T> T read_at(Bytes bytes, std::uint64_t offset,
                                                   std::string_view what) {
  T value;
  std::memcpy(static_cast<void*>(&value), slice(bytes, offset, sizeof(T), what).data(), sizeof(T));
  return value;
}

template <typename T>
Bytes bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

template <typename Items>
Bytes bytes_of_all(const Items& items) {
  return {reinterpret_cast<const std::uint8_t*>(items.data()), items.size() * sizeof *items.data()};
}

template <typename T>
void write_at(Buffer& bytes, std::uint64_t offset, const T& value, std::string_view what) {
  slice(bytes, offset, sizeof value, what);
  std::ranges::copy(bytes_of(value), bytes.data() + offset);
}

void append(Buffer& bytes, Bytes more);

inline Buffer to_buffer(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

/// Where a part that is known to lie in the whole starts.
inline std::uint64_t offset_in(Bytes whole, Bytes part) { return part.data() - whole.data(); }

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}

inline bool all_zero(Bytes bytes) {
  return as_text(bytes).find_first_not_of('\0') == std::string_view::npos;
}

/// A NUL-terminated string, without the NUL.
std::string_view read_string(Bytes bytes, std::uint64_t offset, std::string_view what);

}  // namespace unkern
