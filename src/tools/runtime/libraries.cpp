// Modules and libraries, which a program loads itself. With one context they are the same thing.
#include "support/input_file.h"
#include "tools/runtime/gpu.h"
#include "tools/runtime/modules.h"

namespace unkern::runtime {
namespace {

Binary read_image(Bytes bytes, const std::string& name) {
  const bool is_text = as_text(bytes).find('\0') == std::string_view::npos;
  if (is_text && as_text(bytes).find(".target") != std::string_view::npos) {
    gpu().record(run::Mishap::kCannotRun);
    refuse(Status::kNotSupported, name, " is PTX, and unkern runs machine code: ",
           "load the cubin that `ptxas -arch=sm_NN` makes of it");
  }
  try {
    return Binary::from_bytes(to_buffer(bytes), name);
  } catch (const Error& error) {
    refuse(Status::kInvalidImage, error.what());
  }
}

Handle load_bytes(Bytes bytes, const std::string& name) {
  Code* code = all_code().add(read_image(bytes, name));
  try {
    code->loaded(name);
  } catch (...) {
    code->unload();
    throw;
  }
  return code;
}

Handle load_data(const void* image) { return load_bytes(measure_image(image), "the module"); }

Handle load_file(const char* path) {
  require(::access(&deref(path), R_OK) == 0, Status::kFileNotFound);
  const InputFile file(path);
  return load_bytes(file.bytes(), file.name());
}

std::vector<std::string> kernel_names(Handle code) {
  std::vector<std::string> names;
  for (const Kernel& kernel : all_code()[code].loaded("the module").module().kernels()) {
    if (kernel.is_entry) names.emplace_back(kernel.name);
  }
  return names;
}

Handle kernel_named(Handle code, const char* name) {
  const auto kernels = all_code()[code].loaded("the module").module().kernels();
  const std::string_view wanted = &deref(name);
  const auto kernel = std::ranges::find(kernels, wanted, &Kernel::name);
  require(kernel != kernels.end() && kernel->is_entry, Status::kNotFound);
  return &all_code()[code].function(name);
}

void list_kernels(Handle* functions, std::size_t room, Handle code) {
  const std::vector<std::string> names = kernel_names(code);
  for (std::size_t i = 0; i < std::min(room, names.size()); ++i)
    deref(functions + i) = &all_code()[code].function(names[i]);
}

void get_variable(Address* address, std::size_t* size, Handle code, const char* name) {
  const Allocation variable = all_code()[code].variable(&deref(name));
  store_if_wanted(address, variable.address);
  store_if_wanted(size, variable.bytes.size());
}

}  // namespace

CUDA_TWINS(cuModuleLoadData, cuModuleLoadDataEx, (Handle * code, const void* image),
           deref(code) = load_data(image));
CUDA_CALL(cuModuleLoadFatBinary, (Handle * code, const void* image),
          deref(code) = load_data(image));
CUDA_TWINS(cudaLibraryLoadData, cuLibraryLoadData, (Handle * code, const void* image),
           deref(code) = load_data(image));
CUDA_CALL(cuModuleLoad, (Handle * code, const char* path), deref(code) = load_file(path));
CUDA_TWINS(cudaLibraryLoadFromFile, cuLibraryLoadFromFile, (Handle * code, const char* path),
           deref(code) = load_file(path));

CUDA_CALL(cuModuleUnload, (Handle code), all_code()[code].unload());
CUDA_TWINS(cudaLibraryUnload, cuLibraryUnload, (Handle code), all_code()[code].unload());

CUDA_CALL(cuModuleGetFunction, (Handle * function, Handle code, const char* name),
          deref(function) = kernel_named(code, name));
CUDA_TWINS(cudaLibraryGetKernel, cuLibraryGetKernel,
           (Handle * function, Handle code, const char* name),
           deref(function) = kernel_named(code, name));

CUDA_CALL(cuModuleGetFunctionCount, (unsigned* count, Handle code),
          deref(count) = kernel_names(code).size());
CUDA_TWINS(cudaLibraryGetKernelCount, cuLibraryGetKernelCount, (unsigned* count, Handle code),
           deref(count) = kernel_names(code).size());
CUDA_CALL(cuModuleEnumerateFunctions, (Handle * functions, unsigned room, Handle code),
          list_kernels(functions, room, code));
CUDA_TWINS(cudaLibraryEnumerateKernels, cuLibraryEnumerateKernels,
           (Handle * functions, unsigned room, Handle code), list_kernels(functions, room, code));

CUDA_CALL(cuModuleGetGlobal_v2,
          (Address * address, std::size_t* size, Handle code, const char* name),
          get_variable(address, size, code, name));
CUDA_TWINS(cudaLibraryGetGlobal, cuLibraryGetGlobal,
           (Address * address, std::size_t* size, Handle code, const char* name),
           get_variable(address, size, code, name));
CUDA_TWINS(cudaLibraryGetManaged, cuLibraryGetManaged,
           (Address * address, std::size_t* size, Handle code, const char* name), {
             get_variable(nullptr, size, code, name);
             store_if_wanted(address, all_code()[code].managed_variable(name));
           });

CUDA_CALL(cuLibraryGetModule, (Handle * module, Handle code), deref(module) = &all_code()[code]);
CUDA_CALL(cuKernelGetFunction, (Handle * function, Handle kernel),
          deref(function) = &find_function(kernel));
CUDA_TWINS(cuFuncGetModule, cuKernelGetLibrary, (Handle * code, Handle function),
           deref(code) = find_function(function).code);

constexpr int kLazyLoading = 2;
CUDA_CALL(cuModuleGetLoadingMode, (int* mode), deref(mode) = kLazyLoading);

}  // namespace unkern::runtime
