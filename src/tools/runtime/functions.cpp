#include "tools/runtime/functions.h"

#include "target/nvidia/cubin/arch.h"
#include "tools/runtime/gpu.h"
#include "tools/runtime/redirect.h"

namespace unkern::runtime {
namespace {

using Attribute = FunctionAttribute;

constexpr unsigned kPortableCluster = 8;

elf::File cubin_of(Function& function) {
  return elf::File(function.code->loaded(function.name).module().bytes());
}

unsigned constant_size(const elf::File& cubin) {
  const elf::Section* variables = cubin.find(".nv.constant3");
  return variables == nullptr ? 0 : variables->size;
}

std::int64_t default_of(Function& function, Attribute attribute) {
  const LoadedKernel& loaded = function.kernel();
  const Kernel& kernel = loaded.kernel();
  const Extent cluster = loaded.required_cluster().value_or(Extent{0, 0, 0});
  switch (attribute) {
    case Attribute::kMostThreads:
      return loaded.most_threads();
    case Attribute::kStaticShared:
      return loaded.static_shared();
    case Attribute::kConstant:
      return constant_size(cubin_of(function));
    case Attribute::kLocal:
      return kernel.stack_size.value_or(kernel.frame_size);
    case Attribute::kRegisters:
      return kernel.registers;
    case Attribute::kPtxVersion:
      return nvidia::read_target(cubin_of(function)).virtual_sm;
    case Attribute::kBinaryVersion:
      return nvidia::read_target(cubin_of(function)).sm;
    case Attribute::kMostDynamicShared:
      return kSharedWithoutAsking - std::min(kSharedWithoutAsking, loaded.static_shared());
    case Attribute::kCarveout:
      return -1;
    case Attribute::kNeedsCluster:
      return cluster.x != 0;
    case Attribute::kClusterX:
      return cluster.x;
    case Attribute::kClusterY:
      return cluster.y;
    case Attribute::kClusterZ:
      return cluster.z;
    case Attribute::kCacheMode:
    case Attribute::kAllowsLargeCluster:
    case Attribute::kClusterPolicy:
      return 0;
  }
  refuse(Status::kInvalidValue);
}

void set_attribute(Function& function, Attribute attribute, int value) {
  const LoadedKernel& kernel = function.kernel();
  require(attribute >= Attribute::kMostDynamicShared && attribute <= Attribute::kClusterPolicy);
  require(attribute == Attribute::kCarveout ? value >= -1 && value <= 100 : value >= 0);
  if (attribute == Attribute::kMostDynamicShared)
    require(kernel.static_shared() + std::uint64_t(value) <= gpu().limits().shared_per_block);
  function.settings[attribute] = value;
}

FunctionAttributes all_attributes(Function& function) {
  using enum FunctionAttribute;
  require_cuda_12();
  const auto get = [&](Attribute attribute) { return attribute_of(function, attribute); };
  return {
      std::size_t(get(kStaticShared)),
      std::size_t(get(kConstant)),
      std::size_t(get(kLocal)),
      {get(kMostThreads), get(kRegisters), get(kPtxVersion), get(kBinaryVersion), get(kCacheMode),
       get(kMostDynamicShared), get(kCarveout), get(kNeedsCluster), get(kClusterX), get(kClusterY),
       get(kClusterZ), get(kClusterPolicy), get(kAllowsLargeCluster)}};
}

void get_parameter(Handle function, std::size_t index, std::size_t* offset, std::size_t* size) {
  const std::vector<Parameter>& parameters = find_function(function).kernel().kernel().parameters;
  require(index < parameters.size());
  store_if_wanted(offset, parameters[index].offset);
  store_if_wanted(size, parameters[index].size);
}

/// The largest block that keeps the most threads resident, and the grid that fills the device.
void suggest_block(int& grid, int& block, Function& function, std::size_t (*shared_for)(int),
                   std::size_t shared, int limit) {
  constexpr int kWarp = 32;
  const int most = attribute_of(function, Attribute::kMostThreads);
  limit = limit > 0 ? std::min(limit, most) : most;
  int most_resident = 0;
  grid = block = 0;
  for (int threads = limit; threads > 0; threads = (threads - 1) / kWarp * kWarp) {
    const int blocks =
        resident_blocks(function, threads, shared_for != nullptr ? shared_for(threads) : shared);
    if (blocks * threads <= most_resident) continue;
    most_resident = blocks * threads;
    block = threads;
    grid = blocks * gpu().limits().processors;
  }
}

std::size_t available_shared(Function& function, int blocks, int threads) {
  require(blocks > 0 && resident_blocks(function, threads, 0) >= unsigned(blocks));
  std::size_t fitting = 0;
  for (std::size_t step = 1 << 20; step != 0; step /= 2) {
    if (resident_blocks(function, threads, fitting + step) >= unsigned(blocks)) fitting += step;
  }
  return fitting;
}

}  // namespace

int attribute_of(Function& function, Attribute attribute) {
  const auto set = function.settings.find(attribute);
  return set != function.settings.end() ? set->second : default_of(function, attribute);
}

std::optional<Extent> cluster_of(Function& function) {
  const auto get = [&](Attribute attribute) { return unsigned(attribute_of(function, attribute)); };
  const Extent size{get(Attribute::kClusterX), get(Attribute::kClusterY),
                    get(Attribute::kClusterZ)};
  return size.count() == 0 ? std::nullopt : std::optional(size);
}

unsigned largest_cluster(Function& function) {
  const unsigned most = gpu().limits().blocks_per_cluster;
  const bool allows_large = attribute_of(function, Attribute::kAllowsLargeCluster) != 0;
  return allows_large ? most : std::min(most, kPortableCluster);
}

unsigned resident_blocks(Function& function, std::uint64_t threads, std::size_t dynamic_shared) {
  require(threads > 0);
  const bool fits =
      threads <= function.kernel().most_threads() &&
      dynamic_shared <= std::size_t(attribute_of(function, Attribute::kMostDynamicShared));
  return fits ? function.kernel().resident_blocks(threads, dynamic_shared) : 0;
}

CUDA_CALL(cudaFuncGetAttributes, (FunctionAttributes * attributes, Handle function),
          deref(attributes) = all_attributes(find_function(function)));
CUDA_TWINS(cuFuncGetAttribute, cuKernelGetAttribute,
           (int* value, Attribute attribute, Handle function),
           deref(value) = attribute_of(find_function(function), attribute));
CUDA_TWINS(cudaFuncSetAttribute, cuFuncSetAttribute,
           (Handle function, Attribute attribute, int value),
           set_attribute(find_function(function), attribute, value));
CUDA_CALL(cudaKernelSetAttributeForDevice, (Handle function, Attribute attribute, int value),
          set_attribute(find_function(function), attribute, value));
CUDA_CALL(cuKernelSetAttribute, (Attribute attribute, int value, Handle function),
          set_attribute(find_function(function), attribute, value));

// These change only the speed of a GPU.
CUDA_TWINS(cudaFuncSetCacheConfig, cuFuncSetCacheConfig, (Handle function),
           find_function(function));
CUDA_TWINS(cudaFuncSetSharedMemConfig, cuFuncSetSharedMemConfig, (Handle function),
           find_function(function));
CUDA_TWINS(cuKernelSetCacheConfig, cuFuncLoad, (Handle function), find_function(function));

CUDA_TWINS(cudaFuncGetName, cuFuncGetName, (const char** name, Handle function),
           deref(name) = find_function(function).name.c_str());
CUDA_CALL(cuKernelGetName, (const char** name, Handle function),
          deref(name) = find_function(function).name.c_str());
CUDA_TWINS(cudaFuncGetParamInfo, cuFuncGetParamInfo,
           (Handle function, std::size_t index, std::size_t* offset, std::size_t* size),
           get_parameter(function, index, offset, size));
CUDA_CALL(cuKernelGetParamInfo,
          (Handle function, std::size_t index, std::size_t* offset, std::size_t* size),
          get_parameter(function, index, offset, size));

CUDA_TWINS(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
           cuOccupancyMaxActiveBlocksPerMultiprocessor,
           (int* blocks, Handle function, int threads, std::size_t shared),
           deref(blocks) = resident_blocks(find_function(function), threads, shared));
CUDA_TWINS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
           cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
           (int* blocks, Handle function, int threads, std::size_t shared),
           deref(blocks) = resident_blocks(find_function(function), threads, shared));
CUDA_TWINS(cudaOccupancyAvailableDynamicSMemPerBlock, cuOccupancyAvailableDynamicSMemPerBlock,
           (std::size_t * shared, Handle function, int blocks, int threads),
           deref(shared) = available_shared(find_function(function), blocks, threads));
CUDA_TWINS(cuOccupancyMaxPotentialBlockSize, cuOccupancyMaxPotentialBlockSizeWithFlags,
           (int* grid, int* block, Handle function, std::size_t (*shared_for)(int),
            std::size_t shared, int limit),
           suggest_block(deref(grid), deref(block), find_function(function), shared_for, shared,
                         limit));

}  // namespace unkern::runtime
