// What the device says about itself.
#include "support/bytes.h"
#include "tools/runtime/gpu.h"
#include "tools/runtime/memory.h"
#include "tools/runtime/redirect.h"

namespace unkern::runtime {
namespace {

constexpr int kLastAttribute = 147;
constexpr std::string_view kUuid = "unkern on a CPU.";
constexpr std::size_t kUuidOffset = 256;
constexpr std::size_t kTotalMemoryOffset = 288;

/// Of cudaDeviceProp, which lost some members in CUDA 13.
enum Layout { kCuda12, kCuda13 };
constexpr std::size_t kPropertiesSize[] = {1032, 1008};

struct Property {
  int attribute;             // in cudaDeviceAttr and CUdevice_attribute
  std::uint16_t offsets[2];  // in each Layout; 0 if it is not there
  std::uint32_t value;       // also for a size_t, whose upper half is zero
};

/// All others are 0: the device has no textures, no peers and no concurrent kernels.
std::vector<Property> properties() {
  const DeviceLimits& limits = gpu().limits();
  const bool is_hopper_or_later = limits.major >= 9;
  return {
      {1, {320, 320}, limits.threads_per_block},
      {2, {324, 324}, limits.block.x},
      {3, {328, 328}, limits.block.y},
      {4, {332, 332}, limits.block.z},
      {5, {336, 336}, limits.grid.x},
      {6, {340, 340}, limits.grid.y},
      {7, {344, 344}, limits.grid.z},
      {8, {296, 296}, kSharedWithoutAsking},
      {9, {352, 352}, 64 << 10},     // totalConstMem
      {10, {308, 308}, 32},          // warpSize
      {11, {312, 312}, 0x7fffffff},  // memPitch
      {12, {304, 304}, limits.registers_per_processor},
      {13, {348, 0}, 1'000'000},  // clockRate, in kHz
      {14, {368, 368}, 512},      // textureAlignment
      {16, {388, 384}, limits.processors},
      {19, {400, 392}, 1},        // canMapHostMemory
      {36, {608, 0}, 1'000'000},  // memoryClockRate
      {37, {612, 592}, 64},       // memoryBusWidth
      {38, {616, 596}, 4 << 20},  // l2CacheSize
      {39, {624, 604}, limits.threads_per_processor},
      {41, {604, 588}, 1},   // unifiedAddressing
      {51, {376, 376}, 32},  // texturePitchAlignment
      {75, {360, 360}, limits.major},
      {76, {364, 364}, limits.minor},
      {79, {632, 612}, 1},  // globalL1CacheSupported
      {80, {636, 616}, 1},  // localL1CacheSupported
      {81, {640, 624}, limits.shared_per_processor},
      {82, {648, 632}, limits.registers_per_processor},
      {83, {652, 636}, 1},  // managedMemory
      {89, {676, 656}, 1},  // concurrentManagedAccess
      {91, {684, 664}, 1},  // canUseHostPointerForRegisteredMem
      {95, {688, 668}, 1},  // cooperativeLaunch
      {97, {696, 672}, limits.shared_per_block},
      {99, {728, 704}, 1},  // hostRegisterSupported
      {106, {712, 688}, limits.blocks_per_processor},
      {111, {720, 696}, limits.shared_reserved},
      {115, {744, 720}, 1},                   // memoryPoolsSupported
      {120, {772, 748}, is_hopper_or_later},  // clusterLaunch
      {127, {0, 0}, is_hopper_or_later},      // tensor maps
  };
}

int attribute_of(int device, int attribute) {
  check_device(device);
  require(attribute >= 1 && attribute <= kLastAttribute);
  const std::vector<Property> all = properties();
  const auto found = std::ranges::find(all, attribute, &Property::attribute);
  return found == all.end() ? 0 : static_cast<int>(found->value);
}

std::string device_name() {
  return concat("unkern sm_", gpu().limits().major, gpu().limits().minor);
}

void describe_device(std::uint8_t* result, int device, Layout layout) {
  check_device(device);
  if (layout == kCuda13) require_cuda_12();
  Buffer bytes(kPropertiesSize[layout]);
  std::ranges::copy(device_name(), bytes.begin());
  std::ranges::copy(kUuid, bytes.begin() + kUuidOffset);
  write_at(bytes, kTotalMemoryOffset, total_memory(), "totalGlobalMem");
  for (const Property& property : properties()) {
    if (const std::size_t offset = property.offsets[layout])
      write_at(bytes, offset, property.value, "cudaDeviceProp");
  }
  std::ranges::copy(bytes, &deref(result));
}

void give_text(std::string_view text, char* result, int room, int device) {
  check_device(device);
  require(result != nullptr && room > 0);
  result[text.copy(result, room - 1)] = '\0';
}

}  // namespace

CUDA_TWINS(cudaGetDeviceCount, cuDeviceGetCount, (int* count), deref(count) = 1);
CUDA_CALL(cudaChooseDevice, (int* device), deref(device) = 0);
CUDA_CALL(cuDeviceGet, (int* device, int ordinal), {
  check_device(ordinal);
  deref(device) = ordinal;
});

CUDA_TWINS(cudaDeviceGetAttribute, cuDeviceGetAttribute, (int* value, int attribute, int device),
           deref(value) = attribute_of(device, attribute));
CUDA_CALL(cudaGetDeviceProperties, (std::uint8_t * result, int device),
          describe_device(result, device, kCuda13));
CUDA_CALL(cudaGetDeviceProperties_v2, (std::uint8_t * result, int device),
          describe_device(result, device, kCuda12));

CUDA_CALL(cuDeviceGetName, (char* name, int room, int device),
          give_text(device_name(), name, room, device));
CUDA_TWINS(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId, (char* id, int room, int device),
           give_text("0000:00:00.0", id, room, device));
CUDA_TWINS(cuDeviceGetUuid, cuDeviceGetUuid_v2, (char* uuid, int device), {
  check_device(device);
  kUuid.copy(&deref(uuid), kUuid.size());
});
CUDA_CALL(cuDeviceTotalMem_v2, (std::size_t * size, int device), {
  check_device(device);
  deref(size) = total_memory();
});
CUDA_CALL(cuDeviceComputeCapability, (int* major, int* minor, int device), {
  check_device(device);
  deref(major) = gpu().limits().major;
  deref(minor) = gpu().limits().minor;
});
CUDA_TWINS(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer, (int* can, int device, int peer), {
  check_device(device);
  check_device(peer);
  deref(can) = 0;
});

}  // namespace unkern::runtime
