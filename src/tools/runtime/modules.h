// The code that a program has shown, by registering a fatbin or by loading a module or a library.
#pragma once

#include "support/bytes.h"
#include "tools/runtime/calls.h"

namespace unkern::runtime {

class Code;

/// A kernel, with what the program has set for it. It is a CUfunction and a CUkernel.
struct Function {
  Code* code;
  std::string name;
  std::map<FunctionAttribute, int> settings;
  std::optional<LoadedKernel> loaded;

  const LoadedKernel& kernel();
};

/// A fatbin or a cubin. It is unpacked and loaded when one of its parts is first used.
class Code {
 public:
  /// The bytes must last until it is loaded for the last time.
  explicit Code(Bytes bytes) : bytes_(bytes) {}
  explicit Code(Binary binary) : binary_(std::move(binary)) {}
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  std::vector<Image> images() const;
  /// Whether it has a say in the choice of the architecture. The linker adds one without kernels.
  bool matters() const { return binary_ || !functions_.empty(); }

  /// Refuses if the device runs none of its images. `user` is named in the message.
  const LoadedModule& loaded(std::string_view user);
  /// Its variables will be as they were at the start. Managed ones keep it loaded.
  void reset();
  /// Makes its handle, its functions and its variables unknown, and destroys it.
  void unload();

  /// Loads nothing, and so does not see whether there is such a kernel.
  Function& function(const std::string& name);
  Allocation variable(const std::string& name);
  /// The address by which both the host and kernels reach a variable.
  Address managed_variable(const std::string& name);

  /// These let the program name a part by the address of its twin on the host.
  void bind_function(Handle stub, const std::string& name);
  void bind_variable(Handle twin, const std::string& name);

  /// Where the host's code expects the addresses of the managed variables.
  std::map<std::string, Address*> managed_pointers;

 private:
  Bytes bytes_;
  std::optional<Binary> binary_;
  std::optional<LoadedModule> loaded_;
  std::map<std::string, Function> functions_;
  std::map<std::string, Address> managed_;
};

Handles<Code>& all_code();

/// The bytes of the fatbin, wrapped fatbin or cubin that starts there.
Bytes measure_image(const void* start);

/// By its handle, or by the address of its stub on the host.
Function& find_function(Handle handle);
/// By the address of its twin on the host.
Allocation find_variable(Handle twin);

}  // namespace unkern::runtime
