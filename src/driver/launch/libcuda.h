// The little of NVIDIA's driver that a launch needs, declared here so that building needs no
// toolkit. The numbers and layouts are those of the CUDA driver API's documentation.
#pragma once

#include <cstdint>

#include <unkern/device.h>

namespace unkern::launching::cuda {

using Handle = void*;

enum class Result : int {
  kSuccess = 0,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kAssert = 710,
  kHardwareStackError = 714,
  kIllegalInstruction = 715,
  kMisalignedAddress = 716,
  kInvalidAddressSpace = 717,
  kInvalidPc = 718,
  kLaunchFailed = 719,
};

enum class DeviceAttribute : int { kMajor = 75, kMinor = 76 };
enum class FunctionAttribute : int { kMostDynamicShared = 8, kAllowsLargeClusters = 14 };

struct LaunchAttribute {
  enum class Id : int { kCooperative = 2, kCluster = 4 };

  Id id;
  alignas(8) std::uint32_t value[16];
};

struct LaunchConfig {
  Extent grid;
  Extent block;
  std::uint32_t shared;
  Handle stream;
  const LaunchAttribute* attributes;
  std::uint32_t attribute_count;
};

static_assert(sizeof(LaunchAttribute) == 72 && sizeof(LaunchConfig) == 56);

/// Throws Error if there is no driver, or if it has no such function.
void* find(const char* function);

/// Throws unless it is success: KernelFault for what a kernel has caused, and otherwise Error.
void check(Result result, const char* function);

/// The arguments must have the very types of the function's parameters.
template <typename... Arguments>
Result try_call(const char* function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(find(function))(arguments...);
}

template <typename... Arguments>
void call(const char* function, Arguments... arguments) {
  check(try_call(function, arguments...), function);
}

}  // namespace unkern::launching::cuda
