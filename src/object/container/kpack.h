// ROCm's kpack archives, into which the code objects of its libraries are split out. One is a
// header, the code objects, plain or each a zstd frame, and a table of contents in MessagePack.
// That maps a library's name and an architecture to an ordinal: a place in the order of storage.
#pragma once

#include <unkern/image.h>

#include "object/container/msgpack.h"
#include "support/rope.h"

namespace unkern::container {

struct KpackEntry {
  std::string_view binary;  // "lib/libfoo.so#0", for the first bundle that it had
  Image image;              // all but its place in the file
  Bytes payload;
  std::uint64_t ordinal;
  msgpack::Value size;  // unpacked; nil if the table leaves it out
};

class Kpack {
 public:
  /// Unpacks nothing. Throws Error.
  explicit Kpack(Bytes file);

  /// By ordinal.
  const std::vector<KpackEntry>& entries() const { return entries_; }

  /// The archive with other images for some payloads, which are named by their start. Throws Error.
  Rope rebuild(const std::map<const std::uint8_t*, Bytes>& images) const;

 private:
  struct Blob {
    Bytes bytes;
    msgpack::Value record;  // with its offset and size; nil for a frame
  };

  void read_table();
  void read_plain_blobs();
  void read_frames();
  void read_entry(std::string_view binary, std::string_view arch, const msgpack::Value& record);

  Bytes file_;
  Bytes body_;  // all before the table of contents
  msgpack::Value table_;
  Compression compression_ = Compression::kNone;
  std::vector<Blob> blobs_;
  std::vector<KpackEntry> entries_;
};

bool has_kpack_magic(Bytes bytes);

/// The section that a host file gets in place of its bundles, in ELF and in a Windows file.
inline bool is_kpack_reference(std::string_view section) {
  return section == ".rocm_kpack_ref" || section == ".kpackrf";
}

/// Says in words where that section leads. Throws Error.
std::string describe_kpack_reference(Bytes section);

}  // namespace unkern::container
