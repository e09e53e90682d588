// Stands in for the runtime that nvcc links statically. Like that one, it opens the driver and
// asks for its private interfaces, so a call that is not redirected fails.

#include <dlfcn.h>

namespace {

int ask_driver() {
  static const int kStatus = [] {
    void* function = ::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), "cuGetExportTable");
    const void* table = nullptr;
    const volatile int status = reinterpret_cast<int (*)(const void**)>(function)(&table);
    return +status;
  }();
  return kStatus;
}

}  // namespace

#define RUNTIME_FUNCTION(name) \
  extern "C" [[gnu::aligned(16)]] int name() { return ask_driver(); }

RUNTIME_FUNCTION(__cudaRegisterFatBinary)
RUNTIME_FUNCTION(__cudaRegisterFunction)
RUNTIME_FUNCTION(__cudaPushCallConfiguration)
RUNTIME_FUNCTION(__cudaPopCallConfiguration)
RUNTIME_FUNCTION(cudaLaunchKernel)
RUNTIME_FUNCTION(cudaMalloc)
RUNTIME_FUNCTION(cudaMemcpy)
RUNTIME_FUNCTION(cudaDeviceSynchronize)
RUNTIME_FUNCTION(cudaDeviceGetAttribute)
RUNTIME_FUNCTION(cudaGetLastError)
RUNTIME_FUNCTION(cudaGraphCreate)
