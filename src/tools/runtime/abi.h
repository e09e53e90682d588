// The types of CUDA's runtime and driver interfaces, as their reference manuals describe them.
// conformance/execute/interface.py checks them against programs built with the toolkit's headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include <unkern/device.h>

namespace unkern::runtime {

/// The newest release whose interfaces are known here.
inline constexpr int kCudaVersion = 13010;

/// The shared memory that a block may have, unless the program asks for more.
inline constexpr std::uint32_t kSharedWithoutAsking = 48 << 10;

/// cudaError_t and CUresult, which agree on the numbers that both have.
enum class Status : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidConfiguration = 9,
  kInvalidPitch = 12,
  kInvalidSymbol = 13,
  kInvalidDirection = 21,
  kMissingConfiguration = 52,
  kInvalidFunction = 98,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoImage = 209,
  kUnsupportedLimit = 215,
  kFileNotFound = 301,
  kInvalidHandle = 400,
  kNotFound = 500,
  kIllegalAddress = 700,
  kOutOfResources = 701,
  kTimeout = 702,
  kAssertion = 710,
  kAlreadyRegistered = 712,
  kNotRegistered = 713,
  kIllegalInstruction = 715,
  kMisaligned = 716,
  kLaunchFailed = 719,
  kCooperativeTooLarge = 720,
  kNotSupported = 801,
  kInvalidCluster = 912,
  kUnknown = 999,
};

/// A pointer to host or device memory; also a CUdeviceptr, which is passed in the same way.
using Address = std::uintptr_t;
static_assert(sizeof(Address) == 8);

/// A stream, an event, a module, a function, a pool or a context.
using Handle = const void*;

using Dim3 = Extent;
static_assert(sizeof(Dim3) == 12);

/// What nvcc's code hands to __cudaRegisterFatBinary.
struct FatbinWrapper {
  static constexpr std::uint32_t kMagic = 0x466243b1;
  std::uint32_t magic;
  std::uint32_t version;
  const void* fatbin;
};

/// cudaLaunchAttribute and CUlaunchAttribute.
struct LaunchAttribute {
  enum Id : int {
    kCooperative = 2,
    kClusterSize = 4,
    kProgrammaticEvent = 7,
    kCompletionEvent = 12,
  };
  Id id;
  alignas(8) std::uint32_t value[16];
};

/// cudaLaunchConfig_t has the size of shared memory as a size_t, and CUlaunchConfig as an unsigned.
template <typename Size>
struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  Size shared;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// CUfunction_attribute. cudaFuncAttribute has the same numbers for those that can be set.
enum class FunctionAttribute : int {
  kMostThreads,
  kStaticShared,
  kConstant,
  kLocal,
  kRegisters,
  kPtxVersion,
  kBinaryVersion,
  kCacheMode,
  kMostDynamicShared,
  kCarveout,
  kNeedsCluster,
  kClusterX,
  kClusterY,
  kClusterZ,
  kAllowsLargeCluster,
  kClusterPolicy,
};

/// cudaFuncAttributes. `others` are in the order of FunctionAttribute, but for the last two.
struct FunctionAttributes {
  std::size_t static_shared;
  std::size_t constant;
  std::size_t local;
  int others[13];
};

/// cudaPointerAttributes, without the reserve that CUDA 13 has behind it.
struct PointerAttributes {
  enum Type : int { kUnregistered, kHost, kDevice, kManaged };
  Type type;
  int device;
  Address on_device;
  Address on_host;
};

/// cudaExtent and cudaPos, of which x counts bytes.
struct Size3 {
  std::size_t x, y, z;
};

/// cudaPitchedPtr
struct PitchedPointer {
  Address address;
  std::size_t pitch, width, height;
};

/// cudaMemcpy3DParms
struct Copy3D {
  struct Side {
    Handle array;
    Size3 start;
    PitchedPointer memory;
  };
  Side from, to;
  Size3 size;
  int direction;
};

/// CUDA_MEMCPY2D
struct Copy2D {
  struct Side {
    enum Type : int { kHost = 1, kDevice, kArray, kUnified };
    std::size_t x, y;
    Type type;
    Address on_host, on_device;
    Handle array;
    std::size_t pitch;
  };
  Side from, to;
  std::size_t width, height;
};

}  // namespace unkern::runtime
