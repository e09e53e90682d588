// Clang's offload bundles, which hold AMD code objects. A plain one is a list of entries and then
// their bytes. A compressed one is a header and a whole plain bundle, packed.
#pragma once

#include <mutex>

#include "object/container/compression.h"
#include "support/rope.h"

namespace unkern::container {

/// Of bundles in a section, and of the entries in a bundle.
inline constexpr std::uint64_t kBundleAlignment = 4096;

struct BundleEntry {
  std::string id;        // "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+"
  std::uint64_t record;  // where its offset and size are; all three are of the plain bundle
  std::uint64_t offset;
  std::uint64_t size;
};

class Bundle {
 public:
  /// Reads the list of entries, and unpacks no more than that. Throws Error.
  Bundle(Bytes bytes, std::size_t offset);

  /// All of it, as the file has it.
  Bytes stored() const { return stored_; }
  std::uint64_t plain_size() const { return plain_size_; }
  const std::vector<BundleEntry>& entries() const { return entries_; }

  /// An entry's bytes in the file; if it is compressed, those of all entries.
  Bytes payload(const BundleEntry& entry) const;
  /// All of an Image but its place in the file.
  Image describe(const BundleEntry& entry) const;

  /// The plain bundle. Those who hold it at one time share it. Throws Error, also for a wrong hash.
  Unpacked open() const;

  /// The bundle with other bytes for some entries, packed as it was.
  Rope rebuild(const std::map<const BundleEntry*, Bytes>& contents, Effort effort) const;

 private:
  void read_compressed(Bytes bytes);
  void read_entries(Bytes head, std::uint64_t plain_size);
  Rope compress(Bytes plain, Effort effort) const;

  Bytes stored_;
  std::vector<BundleEntry> entries_;

  Compression compression_ = Compression::kNone;
  std::uint16_t version_ = 0;
  std::uint64_t plain_size_ = 0;
  std::uint64_t hash_ = 0;
  Bytes packed_;

  mutable std::mutex mutex_;
  mutable std::weak_ptr<std::uint8_t[]> unpacked_;
};

bool has_bundle_magic(Bytes bytes);

/// With -fgpu-rdc, an entry is LLVM bitcode.
bool is_bitcode(Bytes bytes);

/// An architecture ends up in file names, so `text` is taken only as far as it looks like one.
std::string read_arch(std::string_view text);

/// Whether a list of entries that can be read follows the magic number.
bool is_credible_bundle(Bytes bytes);

}  // namespace unkern::container
