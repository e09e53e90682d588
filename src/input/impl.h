// What a Binary hides from the library's users, but not from the rest of the library.
#pragma once

#include <set>
#include <variant>

#include <unkern/assemble.h>

#include "ir/module.h"
#include "object/container/contents.h"
#include "support/input_file.h"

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

  /// What load_listing made it from. These two are set at once, before anyone else has it.
  struct Listing {
    std::string text;
    AssembleOptions options;
    bool is_converted = false;               // from another tool's, whose lines it does not have
    std::vector<std::size_t> first_kernels;  // by image, the place of its first among the text's
    std::set<std::string, std::less<>> detached;  // kernels whose symbols it has lost
  };
  mutable std::optional<Listing> listing;
  mutable bool lacks_module = false;  // the listing had kernels alone

  // The images of a compressed bundle are opened one after another, and it is unpacked once.
  struct LastBundle {
    std::mutex mutex;
    container::Unpacked bytes;
  };
  std::unique_ptr<LastBundle> last_bundle = std::make_unique<LastBundle>();
  std::unique_ptr<KnownCopies> copies = std::make_unique<KnownCopies>();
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
