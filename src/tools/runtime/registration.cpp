// What the constructors that nvcc writes call, to tell the runtime about a file's device code.
#include "tools/runtime/modules.h"

namespace unkern::runtime {

CUDA_EXPORT Handle __cudaRegisterFatBinary(const void* wrapper) {
  Handle code = nullptr;
  call(__func__, [&] { code = all_code().add(measure_image(wrapper)); });
  return code;
}

CUDA_CALL(__cudaRegisterFatBinaryEnd, ());
CUDA_CALL(__cudaUnregisterFatBinary, (Handle code), all_code()[code].unload());

CUDA_CALL(__cudaRegisterFunction, (Handle code, Handle stub, const char*, const char* name),
          all_code()[code].bind_function(stub, name));

CUDA_CALL(__cudaRegisterVar, (Handle code, Handle twin, const char*, const char* name),
          all_code()[code].bind_variable(twin, name));

CUDA_CALL(__cudaRegisterManagedVar, (Handle code, Address* pointer, const char*, const char* name),
          all_code()[code].managed_pointers[name] = pointer);

/// The host's code calls it before it first uses a managed variable.
CUDA_EXPORT char __cudaInitModule(Handle handle) {
  const Status status = call(__func__, [&] {
    Code& code = all_code()[handle];
    for (const auto& [name, pointer] : code.managed_pointers)
      *pointer = code.managed_variable(name);
  });
  return static_cast<char>(status == Status::kSuccess);
}

CUDA_TWINS(__cudaGetKernel, cudaGetKernel, (Handle * function, Handle stub),
           deref(function) = &find_function(stub));
CUDA_CALL(cudaGetFuncBySymbol, (Handle * function, Handle stub),
          deref(function) = &find_function(stub));

CUDA_CALL(cudaGetSymbolAddress, (Address * address, Handle twin),
          deref(address) = find_variable(twin).address);
CUDA_CALL(cudaGetSymbolSize, (std::size_t * size, Handle twin),
          deref(size) = find_variable(twin).bytes.size());

}  // namespace unkern::runtime
