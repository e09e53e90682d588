// What a pass asks of a vendor to call compiled code: the calling convention, the lines that pass
// an argument, and a device function's lines as another module needs them.

#pragma once

#include "ir/installer.h"
#include "ir/parts.h"

namespace unkern::ir {

/// Starts the name of each function that is linked in.
inline constexpr std::string_view kLinkedPrefix = "$linked$";

struct Convention {
  std::string_view general;  // the class of registers that arguments and results are in
  Register first_argument;   // and the first of a result
  unsigned most_words;       // further ones would go on the stack
  bool aligns_pairs;         // and a later word fills the gap
  bool shares_code;          // the callee is a function of the module, and no part of the kernel
  RegisterSet link;          // they hold the return address
  RegisterSet stack;         // by which a callee finds its frame
  RegisterSet preserved;     // a callee that writes one puts it back
  RegisterSet hidden_arguments;  // what a compiled caller passes unasked, such as the block's index
};

/// A device function that is being linked. Its members throw Error.
class Import {
 public:
  virtual ~Import() = default;

  /// These link in something else of its module, and return the name that it has from now on.
  virtual std::string function(std::string_view name) = 0;
  virtual std::string variable(std::string_view name) = 0;

  const Module* module = nullptr;
  const Kernel* kernel = nullptr;
  std::string name;  // its new one
  Function lifted;
  Function listed;  // its lines are cut
};

class CallRules {
 public:
  virtual ~CallRules() = default;

  /// Lines that put the address of one of an instruction's accesses into a virtual pair. They write
  /// no physical register. Empty if there is no such address.
  virtual std::string address_lines(const Parts& parts, std::span<const Memory> memory,
                                    std::size_t access, std::string_view pair,
                                    unsigned wave_size) const = 0;
  /// Lines that put 32 bits into a general register. `kind` is the class of the source, if it is a
  /// register.
  virtual std::string copy(std::string_view to, std::string_view from,
                           std::string_view kind) const = 0;

  /// Throws Error if there is none that unkern knows.
  virtual Convention convention() const = 0;
  /// Its lines, with the new names of all that it refers to. Throws Error.
  virtual std::string translate(Import& callee) const = 0;
  /// Without the frames of its callees. None if its module does not say.
  virtual std::optional<std::uint32_t> frame_of(const Kernel& function) const = 0;
  /// Lines that call it. `effects` is the `.call` line, which goes before the call itself.
  virtual std::string call(std::string_view name, std::string_view effects) const = 0;

  // Where a callee becomes part of a kernel.

  /// A line with that label, which keeps control from running on into the callee.
  virtual std::string fence(std::string_view /*label*/) const { return {}; }
  /// Other registers for it, given those that it and the kernel name.
  virtual std::map<Register, Register> renaming(const RegisterSet& /*callee*/,
                                                const RegisterSet& /*kernel*/) const {
    return {};
  }
};

}  // namespace unkern::ir
