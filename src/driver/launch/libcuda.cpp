#include "driver/launch/libcuda.h"

#include <dlfcn.h>

#include "support/fail.h"

namespace unkern::launching::cuda {
namespace {

void* open_library() {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) fail("there is no driver for a GPU: ", printable(::dlerror()));
  return library;
}

std::optional<KernelFault::Kind> fault_of(Result result) {
  using Kind = KernelFault::Kind;
  switch (result) {
    case Result::kIllegalAddress:
      return Kind::kOutOfBounds;
    case Result::kMisalignedAddress:
      return Kind::kMisaligned;
    case Result::kAssert:
      return Kind::kAssertion;
    case Result::kHardwareStackError:
    case Result::kIllegalInstruction:
    case Result::kInvalidAddressSpace:
    case Result::kInvalidPc:
    case Result::kLaunchFailed:
      return Kind::kIllegal;
    default:
      return std::nullopt;
  }
}

}  // namespace

void* find(const char* function) {
  static void* const kLibrary = open_library();
  void* address = ::dlsym(kLibrary, function);
  if (address == nullptr) fail("the GPU's driver has no ", function, ", which CUDA 12 has");
  return address;
}

void check(Result result, const char* function) {
  if (result == Result::kSuccess) return;
  const char* text = nullptr;
  try_call("cuGetErrorString", result, &text);
  const std::string cause =
      concat(text == nullptr ? "unknown" : text, " (CUDA error ", static_cast<int>(result), ")");
  if (const auto kind = fault_of(result))
    throw KernelFault(*kind, "the kernel has failed on the GPU: " + cause);
  fail("the GPU's driver refuses ", function, ": ", cause);
}

}  // namespace unkern::launching::cuda
