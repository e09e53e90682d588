#include "tools/runtime/contexts.h"

#include "tools/runtime/gpu.h"
#include "tools/runtime/memory.h"
#include "tools/runtime/modules.h"

namespace unkern::runtime {
namespace {

struct Context {
  unsigned flags = 0;
};

struct Contexts {
  enum Limit : unsigned { kStack, kPrintBuffer, kHeap, kSyncDepth, kPendingLaunches, kFetch, kL2 };

  Handles<Context> all;
  Context* primary = all.add();
  bool is_primary_retained = false;
  std::array<std::size_t, kL2 + 1> limits = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
  int cache_preference = 0;
};

Contexts& contexts() { return the<Contexts>(); }

std::vector<Handle>& context_stack() {
  thread_local std::vector<Handle> stack;
  return stack;
}

// The runtime makes the primary context current wherever it is used.
Handle current_context() {
  if (!context_stack().empty()) return context_stack().back();
  return gpu().is_in_use() ? primary_context() : nullptr;
}

void push_context(Handle context) {
  require(contexts().all.has(context), Status::kInvalidContext);
  context_stack().push_back(context);
}

void set_context(Handle context) {
  require(context == nullptr || contexts().all.has(context), Status::kInvalidContext);
  if (!context_stack().empty()) context_stack().pop_back();
  if (context != nullptr) push_context(context);
}

Handle create_context(unsigned flags, int device) {
  check_device(device);
  push_context(contexts().all.add(Context{flags}));
  return current_context();
}

void destroy_context(Handle context) {
  require(context != primary_context() && contexts().all.has(context), Status::kInvalidContext);
  contexts().all.remove(context);
  std::erase(context_stack(), context);
}

std::size_t& limit(unsigned which) {
  require(which < contexts().limits.size(), Status::kUnsupportedLimit);
  return contexts().limits[which];
}

void set_limit(unsigned which, std::size_t value) {
  constexpr std::size_t kLargestStack = 512 << 10;
  if (which == Contexts::kStack) {
    require(value <= kLargestStack);
    gpu().working().set_stack_size(value);
  } else if (which == Contexts::kHeap) {
    require(value <= total_memory(), Status::kOutOfMemory);
    gpu().working().set_heap_size(value);
  }
  limit(which) = value;
}

void reset_device() {
  if (!gpu().is_in_use()) return;
  gpu().forget_fault();
  gpu().synchronized();
  free_all_memory();
  for (const auto& [handle, code] : all_code()) code->reset();
  last_error() = Status::kSuccess;
}

}  // namespace

Handle primary_context() { return contexts().primary; }

CUDA_CALL(cuInit, (unsigned flags), require(flags == 0));
CUDA_TWINS(cudaDriverGetVersion, cuDriverGetVersion, (int* version), deref(version) = kCudaVersion);
CUDA_CALL(cudaRuntimeGetVersion, (int* version), deref(version) = kCudaVersion);

CUDA_CALL(cudaGetDevice, (int* device), deref(device) = 0);
CUDA_TWINS(cuCtxGetDevice, cuCtxGetDevice_v2, (int* device), deref(device) = 0);
CUDA_CALL(cudaInitDevice, (int device), check_device(device));
CUDA_CALL(cudaSetDevice, (int device), {
  check_device(device);
  set_context(primary_context());
});
CUDA_CALL(cudaSetDeviceFlags, (unsigned flags), contexts().primary->flags = flags);
CUDA_CALL(cudaGetDeviceFlags, (unsigned* flags), deref(flags) = contexts().primary->flags);
CUDA_CALL(cudaDeviceReset, (), reset_device());

CUDA_TWINS(cudaDeviceSynchronize, cudaThreadSynchronize, (), gpu().synchronized());
CUDA_TWINS(cuCtxSynchronize, cuCtxSynchronize_v2, (), gpu().synchronized());

CUDA_TWINS(cudaDeviceGetLimit, cuCtxGetLimit, (std::size_t * value, unsigned which),
           deref(value) = limit(which));
CUDA_TWINS(cudaDeviceSetLimit, cuCtxSetLimit, (unsigned which, std::size_t value),
           set_limit(which, value));
CUDA_TWINS(cudaDeviceGetCacheConfig, cuCtxGetCacheConfig, (int* preference),
           deref(preference) = contexts().cache_preference);
CUDA_TWINS(cudaDeviceSetCacheConfig, cuCtxSetCacheConfig, (int preference),
           contexts().cache_preference = preference);

// These change only the speed of a GPU, or speak to a profiler.
CUDA_TWINS(cudaDeviceSetSharedMemConfig, cuCtxSetSharedMemConfig, ());
CUDA_TWINS(cudaCtxResetPersistingL2Cache, cuCtxResetPersistingL2Cache, ());
CUDA_TWINS(cudaProfilerStart, cuProfilerStart, ());
CUDA_TWINS(cudaProfilerStop, cuProfilerStop, ());

CUDA_CALL(cuDevicePrimaryCtxRetain, (Handle * context, int device), {
  check_device(device);
  deref(context) = primary_context();
  contexts().is_primary_retained = true;
});
CUDA_TWINS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2, (int device),
           check_device(device));
CUDA_TWINS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2, (int device), {
  check_device(device);
  reset_device();
});
CUDA_TWINS(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2, (int device, unsigned flags),
           {
             check_device(device);
             contexts().primary->flags = flags;
           });
CUDA_CALL(cuDevicePrimaryCtxGetState, (int device, unsigned* flags, int* is_active), {
  check_device(device);
  store_if_wanted(flags, contexts().primary->flags);
  store_if_wanted(is_active, contexts().is_primary_retained || gpu().is_in_use());
});

CUDA_TWINS(cuCtxCreate, cuCtxCreate_v2, (Handle * context, unsigned flags, int device),
           deref(context) = create_context(flags, device));
CUDA_CALL(cuCtxCreate_v3, (Handle * context, const void*, int, unsigned flags, int device),
          deref(context) = create_context(flags, device));
CUDA_CALL(cuCtxCreate_v4, (Handle * context, const void*, unsigned flags, int device),
          deref(context) = create_context(flags, device));
CUDA_TWINS(cuCtxDestroy, cuCtxDestroy_v2, (Handle context), destroy_context(context));
CUDA_CALL(cuCtxGetCurrent, (Handle * context), deref(context) = current_context());
CUDA_CALL(cuCtxSetCurrent, (Handle context), set_context(context));
CUDA_TWINS(cuCtxPushCurrent, cuCtxPushCurrent_v2, (Handle context), push_context(context));
CUDA_TWINS(cuCtxPopCurrent, cuCtxPopCurrent_v2, (Handle * context), {
  require(current_context() != nullptr, Status::kInvalidContext);
  store_if_wanted(context, current_context());
  set_context(nullptr);
});
CUDA_CALL(cuCtxGetFlags, (unsigned* flags), deref(flags) = contexts().all[current_context()].flags);

}  // namespace unkern::runtime
