#include "tools/runtime/entry_points.h"

#include <dlfcn.h>

#include <set>

#include "tools/runtime/gpu.h"
#include "tools/runtime/redirect.h"

namespace unkern::runtime {
namespace {

/// From that release on, the name stands for the function with that suffix.
struct Revision {
  std::string_view name;
  int release;
  const char* suffix;
};

// Any other name stands for its `_v2` if it has one, which is either older than CUDA 12, or is
// served by the same code as the first version.
constexpr Revision kRevisions[] = {
    {"cuCtxCreate", 12050, "_v4"},      {"cuCtxCreate", 11040, "_v3"},
    {"cuGetProcAddress", 12000, "_v2"}, {"cuGetProcAddress", 0, ""},
    {"cuStreamGetCtx", 12050, "_v2"},   {"cuStreamGetCtx", 0, ""},
};

void* driver_function(const std::string& name, int release) {
  if (!name.starts_with("cu") || name.starts_with("cuda")) return nullptr;
  for (const Revision& revision : kRevisions) {
    if (revision.name == name && revision.release <= release)
      return own_function(name + revision.suffix);
  }
  void* second = own_function(name + "_v2");
  return second != nullptr ? second : own_function(name);
}

/// A name that is not known is no error. The result says so: 0 if found, and 1 if not.
void look_up(const char* name, void** function, int release, int* result) {
  deref(function) = driver_function(&deref(name), release);
  store_if_wanted(result, *function == nullptr ? 1 : 0);
}

[[noreturn]] void refuse_private_interface(const void* caller) {
  const link_map* object = object_at(caller);
  const bool is_library = object != nullptr && *object->l_name != '\0';
  gpu().record(run::Mishap::kCannotRun);
  const bool is_first = the<std::set<const link_map*>>().insert(object).second;
  require(is_first, Status::kNotSupported);
  refuse(Status::kNotSupported, is_library ? printable(object->l_name) : "the program",
         " asks for a private interface of the driver, as a CUDA runtime does that is linked "
         "statically and then stripped. Build it without stripping, or with `nvcc -cudart shared`",
         is_library ? ". NVIDIA's shared libraries cannot run" : "");
}

}  // namespace

const link_map* object_at(const void* address) {
  Dl_info info;
  void* object = nullptr;
  return dladdr1(address, &info, &object, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(object)
                                                                : nullptr;
}

const link_map* own_object() { return object_at(kRevisions); }

void* own_function(const std::string& name) {
  static void* const kLibrary = ::dlopen(own_object()->l_name, RTLD_LAZY | RTLD_NOLOAD);
  void* function = ::dlsym(kLibrary, name.c_str());
  if (function == nullptr) ::dlerror();  // the program must not take the error for its own
  return function;
}

CUDA_CALL(cuGetProcAddress, (const char* name, void** function, int release), {
  look_up(name, function, release, nullptr);
  require(*function != nullptr, Status::kNotFound);
});
CUDA_TWINS(cudaGetDriverEntryPointByVersion, cuGetProcAddress_v2,
           (const char* name, void** function, int release, std::uint64_t /*flags*/, int* result),
           look_up(name, function, release, result));
CUDA_CALL(cudaGetDriverEntryPoint,
          (const char* name, void** function, std::uint64_t /*flags*/, int* result), {
            require_cuda_12();
            look_up(name, function, kCudaVersion, result);
          });

CUDA_EXPORT Status cuGetExportTable(const void** table) {
  const void* caller = __builtin_return_address(0);
  store_if_wanted(table, nullptr);
  return call(__func__, [&] { refuse_private_interface(caller); });
}

}  // namespace unkern::runtime
