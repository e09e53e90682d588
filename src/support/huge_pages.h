#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace unkern {

/// For fresh memory that is about to be filled. Faulting it in 4 KiB at a time takes longer than
/// filling it. This is only advice, so failing does no harm.
inline void prefer_huge_pages(const void* start, std::size_t size) {
  constexpr std::uintptr_t kHugePage = 2 << 20;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t skipped = -address % kHugePage;
  if (size < skipped + kHugePage) return;
  ::madvise(const_cast<char*>(static_cast<const char*>(start)) + skipped,
            (size - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

template <typename T>
void reserve_in_huge_pages(std::vector<T>& items, std::size_t count) {
  items.reserve(count);
  prefer_huge_pages(items.data(), count * sizeof(T));
}

}  // namespace unkern
