// Putting assembled functions into an image. `patch` starts from an existing image, a module
// listing from its skeleton, and a kernel listing from a blank one; all three then go the same way.

#pragma once

#include <unkern/binary.h>

#include "ir/function.h"
#include "object/elf/model.h"

namespace unkern::ir {

/// What an image has in the place of a function's code.
enum class Base : std::uint8_t { kBlank, kSkeleton, kOldCode };

/// An image without its functions.
struct Skeleton {
  const char* at;
  std::uint64_t digest;  // of the image that it was printed from
  elf::Model elf;
  std::optional<Buffer> container;  // in place of that, for an image that is no ELF file of code
};

/// A kernel with its image.
struct Placed {
  const Module& module;
  const Kernel& kernel;
};

struct Installed {
  Buffer bytes;  // none if a fault was found
  bool has_companions = false;
  std::vector<std::string> notes;
};

class Installer {
 public:
  virtual ~Installer() = default;

  /// What the image has before anything is installed. The names are in its order.
  virtual std::vector<std::string_view> names() const = 0;
  virtual std::string arch() const = 0;

  // Growth comes before anything is installed, so that any function may name what is added.

  /// Adds the function's variables, unless another has declared them. It must outlive the
  /// installer.
  void declare(const Function& listed, Faults& faults);
  /// Makes a place for a function whose name the image lacks, and returns its index for install().
  /// Throws Fault.
  virtual std::size_t add_function(const Function& listed);
  /// Indices hold until finish(), which leaves the function out. That throws Error if what stays
  /// still calls it or points to it. A skeleton's function is then not installed.
  virtual void remove_function(std::size_t index);

  /// Returns whether the code was edited. Adds what it has to say of it to `notes`, and what is
  /// wrong with it to `faults`. All three must outlive the installer.
  virtual bool install(std::size_t index, const Function& listed, std::vector<Fault>& notes,
                       Faults& faults) = 0;
  /// `original` is the digest of the image before any edit. Throws Error.
  virtual Installed finish(std::uint64_t original) && = 0;
  /// Throws Error unless what `finish` gave can be read.
  virtual void read_back(Bytes image) const = 0;

 protected:
  /// Does nothing if the image has a variable of that name, space and size, which keeps its data.
  /// Throws Fault if the name means anything else there.
  virtual void add_variable(const Variable& variable);

 private:
  std::map<std::string_view, const Variable*> declared_;
};

/// Whether the function was printed from other code than `old`, and is not that code itself.
bool has_other_origin(const Function& listed, const Kernel& old);

/// Whether a host program passes the same to both. A runtime fills in the hidden ones.
bool have_same_parameters(const Kernel& one, const Kernel& other);

/// For a function that was printed from a kernel which differs from `old` by `what`.
[[noreturn]] void blame_stale(const char* at, const Kernel& old, std::string_view what);

}  // namespace unkern::ir
