// LLVM's offload binary, in which clang's new driver wraps device code: a header, entries with
// strings that name their targets, and then the images. Version 1 has one entry, and version 2 any
// number. A file or a section holds several of them back to back.
#pragma once

#include <unkern/image.h>

#include "object/container/host_sections.h"

namespace unkern::container {

struct OffloadEntry {
  std::uint64_t record;  // where its fields are in the binary
  Bytes image;           // which may be a fatbin or a bundle
  ImageKind kind;
  std::string arch;  // empty unless it names a GPU
};

class OffloadBinary {
 public:
  /// Throws Error.
  OffloadBinary(Bytes bytes, std::size_t offset);

  Bytes stored() const { return stored_; }
  /// Those that have an image, in the images' order.
  const std::vector<OffloadEntry>& entries() const { return entries_; }

  /// The binary with other images for some entries. Throws Error.
  Rope rebuild(const std::map<const OffloadEntry*, Rope>& images) const;

 private:
  void read_entries(Bytes bytes);
  void read_entry(std::uint64_t record, std::uint32_t version);

  Bytes stored_;
  std::vector<OffloadEntry> entries_;
  std::uint64_t tables_end_ = 0;  // past the start of the last record or string
};

bool has_offload_magic(Bytes bytes);

/// Whether a header and a first entry follow the magic number as LLVM writes them.
bool is_credible_offload_binary(Bytes bytes);

/// Goes by the name, also as a Windows linker cuts it short.
bool is_offloading_section(std::string_view name);

/// The sections for offload binaries that the linker is to drop, which are no data sections. Throws
/// Error.
std::vector<HostSection> excluded_offloading_sections(Bytes host);

}  // namespace unkern::container
