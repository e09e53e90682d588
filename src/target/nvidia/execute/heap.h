// The memory of a kernel's own `malloc`. It is one region, so only an access beyond all of it is
// out of bounds.

#pragma once

#include <mutex>

#include "target/nvidia/execute/global_memory.h"

namespace unkern::execute {

class Heap {
 public:
  void reset(const Region& region);
  bool is_set() const { return is_set_; }

  /// 0 if there is no room.
  u64 allocate(u64 size);
  /// Returns whether `allocate` gave that address.
  bool release(u64 address);

 private:
  std::mutex mutex_;
  std::map<u64, u64> gaps_;   // sizes, by address
  std::map<u64, u64> given_;  // likewise
  bool is_set_ = false;
};

}  // namespace unkern::execute
