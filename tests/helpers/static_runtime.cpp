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

// Each is long enough to hold a jump, since the last has no padding behind it.
#define RUNTIME_FUNCTION(name)                \
  extern "C" int name() {                     \
    const volatile int status = ask_driver(); \
    return status;                            \
  }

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
