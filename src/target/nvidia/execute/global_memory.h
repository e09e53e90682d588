// The memory that kernels can reach, by its addresses on the device.

#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "target/nvidia/execute/lanes.h"

namespace unkern::execute {

// The upper halves of the generic addresses of shared and of local memory, and of code.
inline constexpr u32 kSharedWindow = 0x1f00;
inline constexpr u32 kLocalWindow = 0x1f01;
inline constexpr u32 kCodeWindow = 0x1000;

struct Region {
  u64 address = 0;
  u64 size = 0;
  u8* bytes = nullptr;
  u8* written = nullptr;  // a flag for each byte, if that is kept
  bool is_read_only = false;
  bool is_the_hosts = false;  // so it may change while a kernel runs

  bool holds(u64 start, u64 count) const {
    return count <= size && start - address <= size - count;
  }
  u8* at(u64 start) const { return bytes + (start - address); }
};

/// It does not change while a kernel runs.
class GlobalMemory {
 public:
  /// Throws std::bad_alloc.
  Region& allocate(u64 size, bool keeps_written = false);
  Region& map(u8* bytes, u64 size);
  /// Throws Error if some of it is there already.
  Region& share(u8* bytes, u64 size);
  bool release(u64 address) { return regions_.erase(address) != 0; }

  /// Null if none holds the address.
  const Region* find(u64 address) const;
  /// ", 4 bytes past the end of the 1024 at 0x200000000000"
  std::string describe(u64 address) const;

 private:
  struct Free {
    void operator()(u8* bytes) const { std::free(bytes); }
  };
  struct Entry {
    Region region;
    std::unique_ptr<u8, Free> storage;
  };

  u64 take_addresses(u64 size);

  std::map<u64, Entry> regions_;
  u64 used_ = 0;
};

}  // namespace unkern::execute
