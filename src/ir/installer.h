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

  /// Returns whether the code was edited. Adds what it has to say of it to `notes`, and what is
  /// wrong with it to `faults`. All three must outlive the installer.
  virtual bool install(std::size_t index, const Function& listed, std::vector<Fault>& notes,
                       Faults& faults) = 0;
  /// `original` is the digest of the image before any edit. Throws Error.
  virtual Installed finish(std::uint64_t original) && = 0;
  /// Throws Error unless what `finish` gave can be read.
  virtual void read_back(Bytes image) const = 0;
};

/// Whether the function was printed from other code than `old`, and is not that code itself.
bool has_other_origin(const Function& listed, const Kernel& old);

/// Whether a host program passes the same to both. A runtime fills in the hidden ones.
bool have_same_parameters(const Kernel& one, const Kernel& other);

/// For a function that was printed from a kernel which differs from `old` by `what`.
[[noreturn]] void blame_stale(const char* at, const Kernel& old, std::string_view what);

}  // namespace unkern::ir
