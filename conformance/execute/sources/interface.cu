// Calls the runtime and the driver through the toolkit's own headers, and so checks the numbers,
// layouts and signatures that the stand-in declares for itself. It is built for sm_90.
#include <cooperative_groups.h>
#include <cuda.h>

#include <cstring>
#include <numeric>
#include <string>
#include <vector>

#include "verdict.h"

namespace cg = cooperative_groups;

__managed__ int managed = 5;
__constant__ int constants[4] = {1, 2, 3, 4};
__device__ int variable = 100;

struct Odd {
  char c;
  double d;
};

__global__ void __launch_bounds__(128) gather(char first, Odd odd, int* out) {
  __shared__ volatile int staged[8];
  staged[threadIdx.x] = first + odd.c + int(odd.d);
  *out = staged[0] + constants[1] + variable + managed++;
}

__global__ void across_grid(int* counts) {
  atomicAdd(counts, 1);
  cg::this_grid().sync();
  atomicAdd(counts + 1, atomicAdd(counts, 0));
}

__global__ void cluster_size(int* out) { *out = cg::this_cluster().num_blocks(); }
__global__ void __cluster_dims__(2, 1, 1) in_pairs() {}

void properties() {
  struct {
    cudaDeviceProp p;
    int guard = 42;
  } padded;
  const cudaDeviceProp& p = padded.p;
  cudaGetDeviceProperties(&padded.p, 0);
  bool agree = padded.guard == 42 && p.major == 9 && p.warpSize == 32;
#define SAME(member, attribute)                                                         \
  if (int value = 0; cudaDeviceGetAttribute(&value, cudaDevAttr##attribute, 0) != 0 ||  \
                     value != p.member || (value == 0 && &p.minor != (void*)&p.member)) \
  agree = false, std::puts(#member)
  SAME(maxThreadsPerBlock, MaxThreadsPerBlock);
  SAME(maxThreadsDim[0], MaxBlockDimX);
  SAME(maxThreadsDim[2], MaxBlockDimZ);
  SAME(maxGridSize[0], MaxGridDimX);
  SAME(maxGridSize[2], MaxGridDimZ);
  SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock);
  SAME(totalConstMem, TotalConstantMemory);
  SAME(memPitch, MaxPitch);
  SAME(regsPerBlock, MaxRegistersPerBlock);
  SAME(textureAlignment, TextureAlignment);
  SAME(texturePitchAlignment, TexturePitchAlignment);
  SAME(multiProcessorCount, MultiProcessorCount);
  SAME(canMapHostMemory, CanMapHostMemory);
  SAME(memoryBusWidth, GlobalMemoryBusWidth);
  SAME(l2CacheSize, L2CacheSize);
  SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
  SAME(unifiedAddressing, UnifiedAddressing);
  SAME(major, ComputeCapabilityMajor);
  SAME(minor, ComputeCapabilityMinor);
  SAME(globalL1CacheSupported, GlobalL1CacheSupported);
  SAME(localL1CacheSupported, LocalL1CacheSupported);
  SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
  SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
  SAME(managedMemory, ManagedMemory);
  SAME(concurrentManagedAccess, ConcurrentManagedAccess);
  SAME(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem);
  SAME(cooperativeLaunch, CooperativeLaunch);
  SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
  SAME(hostRegisterSupported, HostRegisterSupported);
  SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
  SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
  SAME(memoryPoolsSupported, MemoryPoolsSupported);
  SAME(clusterLaunch, ClusterLaunch);
#if CUDART_VERSION < 13000
  SAME(clockRate, ClockRate);
  SAME(memoryClockRate, MemoryClockRate);
#endif
  std::size_t total = 0;
  CUuuid uuid;
  cuDeviceTotalMem(&total, 0);
  cuDeviceGetUuid(&uuid, 0);
  verdict("device properties",
          agree && total == p.totalGlobalMem && std::memcmp(&uuid, &p.uuid, sizeof uuid) == 0);
}

void errors() {
  bool agree = true;
#define NAMED(status) agree &= std::strcmp(cudaGetErrorName(status), #status) == 0
  NAMED(cudaErrorInvalidValue), NAMED(cudaErrorMemoryAllocation), NAMED(cudaErrorInvalidSymbol);
  NAMED(cudaErrorInvalidConfiguration), NAMED(cudaErrorInvalidPitchValue), NAMED(cudaErrorAssert);
  NAMED(cudaErrorInvalidMemcpyDirection), NAMED(cudaErrorMissingConfiguration);
  NAMED(cudaErrorInvalidDeviceFunction), NAMED(cudaErrorInvalidDevice), NAMED(cudaErrorUnknown);
  NAMED(cudaErrorInvalidKernelImage), NAMED(cudaErrorNoKernelImageForDevice);
  NAMED(cudaErrorUnsupportedLimit), NAMED(cudaErrorFileNotFound), NAMED(cudaErrorSymbolNotFound);
  NAMED(cudaErrorInvalidResourceHandle), NAMED(cudaErrorIllegalAddress);
  NAMED(cudaErrorLaunchOutOfResources), NAMED(cudaErrorLaunchTimeout);
  NAMED(cudaErrorHostMemoryAlreadyRegistered), NAMED(cudaErrorHostMemoryNotRegistered);
  NAMED(cudaErrorIllegalInstruction), NAMED(cudaErrorMisalignedAddress);
  NAMED(cudaErrorLaunchFailure), NAMED(cudaErrorCooperativeLaunchTooLarge);
  NAMED(cudaErrorNotSupported), NAMED(cudaErrorInvalidClusterSize);
  verdict("names of errors", agree);
}

void variables(int* out) {
  const int twenty = 20;
  cudaMemcpyToSymbol(constants, &twenty, sizeof twenty, sizeof(int));
  managed += 1;
  gather<<<1, 1>>>(1, {2, 3000.0}, out);
  cudaDeviceSynchronize();
  int copy = 0;
  cudaMemcpyFromSymbol(&copy, managed, sizeof copy);
  verdict("variables and parameters", *out == 3129 && managed == 7 && copy == 7);

  gather<<<1, 1>>>(0, {}, &managed);
  cudaDeviceSynchronize();
  verdict("the address of a managed variable", managed == 127);
}

void functions() {
  cudaFuncAttributes a, pairs;
  cudaFuncSetAttribute(gather, cudaFuncAttributePreferredSharedMemoryCarveout, 25);
  cudaFuncSetAttribute(in_pairs, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  cudaFuncGetAttributes(&a, gather);
  cudaFuncGetAttributes(&pairs, in_pairs);
  cudaFunction_t function;
  cudaGetFuncBySymbol(&function, (void*)gather);
  int registers = 0;
  cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  verdict("function attributes",
          a.sharedSizeBytes == 32 && a.constSizeBytes == 16 && a.maxThreadsPerBlock == 128 &&
              a.numRegs == registers && a.ptxVersion == 90 && a.binaryVersion == 90 &&
              a.maxDynamicSharedSizeBytes == 49152 - 32 && a.preferredShmemCarveout == 25 &&
              pairs.requiredClusterWidth == 2 && pairs.nonPortableClusterSizeAllowed == 1);

  int grids[2], blocks[2];
  cudaOccupancyMaxPotentialBlockSize(grids, blocks, gather, 20'000);
  cuOccupancyMaxPotentialBlockSize(grids + 1, blocks + 1, function, nullptr, 20'000, 0);
  verdict("occupancy", blocks[0] == 128 && blocks[1] == 128 && grids[0] == grids[1]);
}

void launches(int* out) {
  out[0] = out[1] = 0;
  void* arguments[] = {&out};
  cudaLaunchCooperativeKernel((void*)across_grid, 3, 64, arguments);
  cudaDeviceSynchronize();
  verdict("a cooperative launch", out[1] == 192 * 192);

  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributePriority},
                                       {cudaLaunchAttributeClusterDimension}};
  attributes[1].val.clusterDim = {2, 2, 1};
  const cudaLaunchConfig_t config = {{4, 2}, 1, 0, cudaStreamPerThread, attributes, 2};
  cudaLaunchKernelEx(&config, cluster_size, out);
  cudaDeviceSynchronize();
  verdict("clusters", *out == 4);

  cudaFunction_t function;
  cudaGetFuncBySymbol(&function, (void*)cluster_size);
  CUlaunchAttribute three = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  three.value.clusterDim = {1, 1, 3};
  const CUlaunchConfig driver_config = {1, 1, 3, 1, 1, 1, 0, nullptr, &three, 1};
  cuLaunchKernelEx(&driver_config, function, arguments, nullptr);
  cuCtxSynchronize();
  verdict("clusters, through the driver", *out == 3);
}

void copies() {
  std::vector<char> in(4 * 3 * 2), out(in.size());
  std::iota(in.begin(), in.end(), 0);
  cudaMemcpy3DParms up = {};
  cudaMalloc3D(&up.dstPtr, {4, 3, 2});
  cudaMemset3D(up.dstPtr, -1, {4, 3, 2});
  up.srcPtr = {in.data(), 4, 4, 3};
  up.srcPos = {1, 1, 0};
  up.dstPos = {0, 0, 1};
  up.extent = {2, 2, 1};
  up.kind = cudaMemcpyHostToDevice;
  cudaMemcpy3D(&up);

  CUDA_MEMCPY2D down = {};
  down.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  down.srcDevice = CUdeviceptr(up.dstPtr.ptr);
  down.srcPitch = up.dstPtr.pitch;
  down.srcY = 3;
  down.dstMemoryType = CU_MEMORYTYPE_HOST;
  down.dstHost = out.data();
  down.dstPitch = 4;
  down.dstXInBytes = 1;
  down.WidthInBytes = 3;
  down.Height = 2;
  cuMemcpy2D(&down);
  out.resize(8);
  verdict("copies in two and three dimensions",
          out == std::vector<char>{0, 5, 6, -1, 0, 9, 10, -1});

  cudaPointerAttributes attributes;
  cudaPointerGetAttributes(&attributes, up.dstPtr.ptr);
  CUdeviceptr start = 0;
  cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, down.srcDevice + 5);
  verdict("pointer attributes",
          attributes.type == cudaMemoryTypeDevice && !attributes.hostPointer &&
              attributes.devicePointer == up.dstPtr.ptr && start == down.srcDevice);
}

void entry_points() {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult result;
  cudaGetDriverEntryPointByVersion("cuCtxGetLimit", &function, 12000, cudaEnableDefault, &result);
  cudaDeviceSetLimit(cudaLimitStackSize, 4096);
  std::size_t stack = 0;
  reinterpret_cast<decltype(&cuCtxGetLimit)>(function)(&stack, CU_LIMIT_STACK_SIZE);
  verdict("entry points and limits", result == cudaDriverEntryPointSuccess && stack == 4096);
}

int main() {
  int* out = nullptr;
  cudaMallocManaged(&out, 2 * sizeof(int));
  properties();
  errors();
  variables(out);
  functions();
  launches(out);
  copies();
  entry_points();
  verdict("no call failed", cudaGetLastError() == cudaSuccess);
  return wrong_answers != 0;
}
