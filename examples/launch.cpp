// Runs the kernel of scale.sass. It finds the driver at run time, so it needs no CUDA toolkit:
//
//     c++ launch.cpp -o launch -ldl && ./launch scale.cubin

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

void* driver = dlopen("libcuda.so.1", RTLD_NOW);

template <typename... Arguments>
void call(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  if (const int error = function(arguments...); error != 0) {
    std::fprintf(stderr, "%s: CUDA error %d\n", name, error);
    std::exit(1);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || driver == nullptr) {
    std::fputs(argc != 2 ? "Usage: launch CUBIN\n" : "There is no NVIDIA driver here.\n", stderr);
    return 2;
  }
  void* context = nullptr;
  void* module = nullptr;
  void* kernel = nullptr;
  call("cuInit", 0U);
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxSetCurrent", context);
  call("cuModuleLoad", &module, argv[1]);
  call("cuModuleGetFunction", &kernel, module, "scale");

  std::array<float, 4> values = {1, 2, 3, 4};
  std::uint64_t data = 0;
  float factor = 2.5F;
  std::array<void*, 2> parameters = {&data, &factor};
  call("cuMemAlloc_v2", &data, sizeof values);
  call("cuMemcpyHtoD_v2", data, values.data(), sizeof values);
  call("cuLaunchKernel", kernel, 1U, 1U, 1U, unsigned{values.size()}, 1U, 1U, 0U, nullptr,
       parameters.data(), nullptr);
  call("cuMemcpyDtoH_v2", values.data(), data, sizeof values);
  std::printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);
}
