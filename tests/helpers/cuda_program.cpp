// Stands in for a program that nvcc built, and calls the runtime as nvcc's code does. Its
// constructor registers the fatbin that FATBIN names, and each argument is something to do.

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <tuple>

struct Dim3 {
  unsigned x, y = 1, z = 1;
};

extern "C" {
void* __cudaRegisterFatBinary(const void* wrapper);
void __cudaRegisterFunction(void* fatbin, const void* stub, const char*, const char* name);
int __cudaPushCallConfiguration(Dim3 grid, Dim3 block, std::size_t shared, void* stream);
int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, std::size_t* shared, void** stream);
int cudaLaunchKernel(const void* stub, Dim3, Dim3, void** arguments, std::size_t, void* stream);
int cudaMalloc(float** pointer, std::size_t size);
int cudaMemcpy(void* to, const void* from, std::size_t size, int direction);
int cudaDeviceSynchronize();
int cudaDeviceGetAttribute(int* value, int attribute, int device);
int cudaGetLastError();
int cudaGraphCreate(void** graph, unsigned flags);
}

namespace {

const char kScale{}, kGreet{};  // their addresses stand for those of stubs

[[gnu::constructor]] void register_all() {
  std::ifstream file(std::getenv("FATBIN"));
  static const std::string kFatbin(std::istreambuf_iterator<char>(file), {});
  static const struct {
    unsigned magic = 0x466243b1, version = 1;
    const char* fatbin = kFatbin.data();
  } kWrapper;
  void* handle = __cudaRegisterFatBinary(&kWrapper);
  __cudaRegisterFunction(handle, &kScale, "", "_Z5scalePff");
  __cudaRegisterFunction(handle, &kGreet, "", "greet");
}

template <typename... Arguments>
void launch(const void* stub, unsigned threads, Arguments... arguments) {
  __cudaPushCallConfiguration({1}, {threads}, 0, nullptr);
  Dim3 grid{}, block{};
  std::size_t shared = 0;
  void* stream = nullptr;
  __cudaPopCallConfiguration(&grid, &block, &shared, &stream);
  void* pointers[] = {static_cast<void*>(&arguments)...};
  cudaLaunchKernel(stub, grid, block, pointers, shared, stream);
}

void scale(unsigned threads, bool fills) {
  float values[] = {1, 2, 3, 4};
  float* data = nullptr;
  cudaMalloc(&data, sizeof values);
  if (fills) cudaMemcpy(data, values, sizeof values, 1);
  launch(&kScale, threads, data, 2.5F);
  cudaMemcpy(values, data, sizeof values, 2);
  std::printf("%g %g, error %d\n", values[0], values[3], cudaGetLastError());
}

void greet() {
  launch(&kGreet, 1, 7);
  std::puts("launched");
  cudaDeviceSynchronize();
  std::puts("waited");
}

void print_arch() {
  int major = 0, minor = 0;
  cudaDeviceGetAttribute(&major, 75, 0);
  cudaDeviceGetAttribute(&minor, 76, 0);
  std::printf("sm_%d%d\n", major, minor);
}

void scale_until_interrupted() {
  std::signal(SIGINT, [](int) { std::ignore = ::write(STDOUT_FILENO, "handled\n", 8); });
  std::signal(SIGALRM, [](int) { ::kill(::getppid(), SIGINT); });
  ::alarm(1);
  scale(4, true);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void perform(const char* text) {
  const std::string action = text;
  void* graph = nullptr;
  if (action == "scale") scale(4, true);
  if (action == "overrun") scale(5, true);
  if (action == "unwritten") scale(4, false);
  if (action == "greet") greet();
  if (action == "arch") print_arch();
  if (action == "interrupt") scale_until_interrupted();
  if (action == "graph") std::printf("error %d\n", cudaGraphCreate(&graph, 0));
  std::fflush(stdout);
  if (action == "quit") ::_exit(0);
  if (action == "fail") std::exit(7);
  if (action == "terminate") std::raise(SIGTERM);
  if (action.ends_with(".so"))
    reinterpret_cast<decltype(&perform)>(::dlsym(::dlopen(text, RTLD_NOW), "perform"))("scale");
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) perform(argv[i]);
}
