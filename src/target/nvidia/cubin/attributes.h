// The records of .nv.info and .nv.compat: u8 format, u8 id, then either a 16-bit value or a
// 16-bit size and that many bytes.
#pragma once

#include <elf.h>

#include <functional>

#include "support/bytes.h"

namespace unkern::nvidia {

inline constexpr std::uint32_t kInfoSection = SHT_LOPROC;
inline constexpr std::uint32_t kCompatSection = SHT_LOPROC + 0x86;

/// Ids in .nv.info and .nv.info.KERNEL. attribute_kinds.cpp names them all.
enum InfoId : std::uint8_t {
  kBlockIndexZUsed = 0x04,
  kMaxThreads = 0x05,
  kParameterBank = 0x0a,
  kRequiredThreads = 0x10,
  kFrameSize = 0x11,
  kMinStackSize = 0x12,
  kParameterInfo = 0x17,
  kParameterBytes = 0x19,
  kRegisterLimit = 0x1b,
  kExitOffsets = 0x1c,
  kBlockIndexOffsets = 0x1d,
  kMaxStackSize = 0x23,
  kRegisterCount = 0x2f,
  kGroupOffsets = 0x28,
  kGroupMasks = 0x29,  // one for each of those offsets
  kBranchTargets = 0x34,
  kCudaVersion = 0x37,
  kLargeParameterInfo = 0x45,
  kVirtualResources = 0x4a,
  kBarrierCount = 0x4c,
  kSparseProducts = 0x50,
  kLaunchControlUsed = 0x62,
  kPreExitUsed = 0x6d,
};

/// Ids in .nv.compat.
enum CompatId : std::uint8_t { kArchSpecificTarget = 0x09 };

inline constexpr std::uint32_t kUnboundedStack = 0xffffffff;

enum class Format : std::uint8_t { kNoValue = 1, kByte = 2, kHalf = 3, kSized = 4 };

/// The value of the records that .nv.info has for each function.
struct SymbolValue {
  std::uint32_t symbol;
  std::uint32_t value;
};

struct Attribute {
  Format format;
  std::uint8_t id;
  Bytes value;  // two bytes, unless it is sized

  template <typename T>
  T as() const {
    return read_at<T>(value, 0, "value");
  }
};

/// Throws Error at a broken record. What `visit` throws is given the record's place too.
void for_each_attribute(Bytes records, std::string_view section_name,
                        const std::function<void(const Attribute&)>& visit);

/// Throws Error if the value is too long for a record.
void append_attribute(Buffer& records, const Attribute& attribute);

}  // namespace unkern::nvidia
