// What Binary and Module hide from the library's users, but not from the rest of the library.
#pragma once

#include <mutex>
#include <set>
#include <variant>

#include <unkern/binary.h>

#include "object/container/contents.h"
#include "object/container/unpack.h"
#include "support/input_file.h"
#include "target/amdgpu/code_object/code_object.h"
#include "target/nvidia/cubin/bank_digests.h"
#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern {

/// The patched copies that a Binary has given out. Saving in place may replace those.
class KnownCopies {
 public:
  /// A file that was saved, or the digest of bytes that the caller may have written.
  using Copy = std::variant<FileVersion, std::uint64_t>;

  void add(const Copy& copy) {
    const std::scoped_lock lock(mutex_);
    copies_.insert(copy);
  }

  bool has(const Copy& copy) {
    const std::scoped_lock lock(mutex_);
    return copies_.contains(copy);
  }

 private:
  std::mutex mutex_;
  std::set<Copy> copies_;
};

struct Binary::Impl {
  InputFile file;
  std::filesystem::path path;  // empty unless it was loaded from a named file
  container::Contents contents;
  mutable bool lacks_module =
      false;  // load_listing made it from kernels alone, and says so at once

  // The images of a compressed bundle are opened one after another, and it is unpacked once.
  struct LastBundle {
    std::mutex mutex;
    container::Unpacked bytes;
  };
  std::unique_ptr<LastBundle> last_bundle = std::make_unique<LastBundle>();
  std::unique_ptr<KnownCopies> copies = std::make_unique<KnownCopies>();
};

struct Module::Impl {
  Impl(Binary in, const Image& of) : binary(std::move(in)), image(of) {}

  Binary binary;
  const Image& image;
  container::Unpacked unpacked;
  std::string arch;
  nvidia::Cubin cubin;  // empty for other kinds
  std::optional<amdgpu::CodeObject> code_object;
  std::vector<Kernel> kernels;  // of either

  /// All that holds an address in the kernels' code.
  struct Parts {
    nvidia::EditableCubin cubin;
    std::vector<std::vector<std::uint64_t>> anchors;
    nvidia::BankDigests bank_digests;
  };
  /// Made on first use, by any thread. Throws Error.
  const Parts& parts() const;

  mutable std::mutex parts_mutex;
  mutable std::optional<std::vector<std::vector<std::uint64_t>>>
      code_anchors[2];  // see target/amdgpu/code_object/relink.h
  mutable std::optional<Parts> made_parts;
};

namespace input {

/// Binary::load, for a file that is open already.
Binary read_binary(const InputFile& input, const std::filesystem::path& path);
/// The same, but a file that shows no sign of GPU code is no error.
std::optional<Binary> read_if_code(const InputFile& input, const std::filesystem::path& path);

/// "libfoo.so: image 12 (sm_90)"
std::string place_of(const Binary& binary, const Image& image);

}  // namespace input
}  // namespace unkern
