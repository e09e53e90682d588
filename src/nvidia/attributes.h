// The records of .nv.info and .nv.compat: u8 format, u8 id, then either a 16-bit value or a
// 16-bit size and that many bytes.
#pragma once

#include <functional>

#include "elf/file.h"

namespace unkern::nvidia {

/// Ids in .nv.info and .nv.info.KERNEL.
enum InfoId : std::uint8_t {
  kFrameSize = 0x11,
  kMinStackSize = 0x12,
  kParameterInfo = 0x17,
  kRegisterCount = 0x2f,
  kLargeParameterInfo = 0x45,
};

/// Ids in .nv.compat.
enum CompatId : std::uint8_t { kArchSpecificTarget = 0x09 };

struct Attribute {
  std::uint8_t id;
  Bytes value;

  template <typename T>
  T as() const {
    return base::read<T>(value, 0, "value");
  }
};

/// Throws Error at a broken record. What `visit` throws is given the record's place too.
void for_each_attribute(const elf::File& file, const elf::Section& section,
                        const std::function<void(const Attribute&)>& visit);

}  // namespace unkern::nvidia
