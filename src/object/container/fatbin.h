// The fatbin format: a 16-byte header, then entries back to back, each a header and a payload.
#pragma once

#include <optional>

#include <unkern/image.h>

#include "support/bytes.h"

namespace unkern::container {

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t entries_size;
};

struct EntryHeader {
  enum Version : std::uint16_t {
    kFirst = 0x100,  // ends before `unpacked_size`, is never compressed, and pads no payload
    kCurrent = 0x101,
  };
  enum Kind : std::uint16_t {
    kPtx = 1,
    kElf = 2,
    kOldCubin = 4,
    kNvvm = 8,
    kIndex = 32,
    kRelocatablePtx = 64,
    kTileIr = 128,
  };
  enum Flag : std::uint64_t {
    k64Bit = 0x1,
    kDebug = 0x2,
    kLinux = 0x10,
    kMac = 0x20,
    kWindows = 0x40,
    kZlib = 0x1000,
    kLz4 = 0x2000,
    kZstd = 0x8000,
    kAnyCompression = 0xf000,
    kObfuscated = 0x10000,
    kArchSpecific = 0x100000,    // sm_90a
    kFamilySpecific = 0x200000,  // sm_100f
    kCompanions = 0x1000000,     // the cubin has .nv.capmerc sections
  };

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;  // with the strings that follow this struct
  std::uint64_t payload_size;
  std::uint32_t compressed_size;  // the payload without its padding; 0 with zlib
  std::uint32_t options_offset;   // of a 32-bit offset and size; all count from the entry's start
  std::uint16_t minor_version;
  std::uint16_t major_version;
  std::uint32_t sm;
  std::uint32_t identifier_offset;
  std::uint32_t identifier_size;
  std::uint64_t flags;
  std::uint64_t obfuscation;
  std::uint64_t unpacked_size;

  bool has(Flag flag) const { return (flags & flag) != 0; }

  /// How much of this struct the file holds.
  std::size_t stored_size() const {
    return version == kFirst ? offsetof(EntryHeader, unpacked_size) : sizeof(EntryHeader);
  }
  std::size_t payload_alignment() const { return version == kFirst ? 1 : 8; }
};
static_assert(sizeof(FatbinHeader) == 16 && sizeof(EntryHeader) == 64);

struct FatbinEntry {
  EntryHeader header;
  std::string_view identifier;  // the source file's name, if it was recorded
  std::string_view options;     // for the compiler that finishes PTX or LTO code
  Bytes payload;                // as stored, without the padding after compressed data

  std::uint64_t size() const { return header.header_size + header.payload_size; }
};

bool has_fatbin_magic(Bytes bytes);

/// Whether a credible header and first entry follow the magic number.
bool is_credible_fatbin(Bytes bytes);

/// Where the first credible fatbin at or after `from` starts, or the size of `bytes`.
std::size_t find_fatbin(Bytes bytes, std::size_t from);

/// Where a __cudaFatCudaBinary starts: the web of pointers that came before fatbins.
std::optional<std::size_t> find_predecessor(Bytes bytes);

/// Where the first credible entry at or after `from` starts, or the size of `bytes`.
/// This is how reading resumes after a broken entry.
std::size_t find_entry(Bytes bytes, std::size_t from);

/// Both throw Error. `bytes` ends where the fatbin must, at the latest.
FatbinHeader read_fatbin_header(Bytes bytes, std::size_t offset);
FatbinEntry read_entry(Bytes bytes, std::size_t offset);

/// All of an Image but its place in the file. Throws Error if the sizes cannot be true.
Image describe(const FatbinEntry& entry);

struct PlainCubin {
  std::uint32_t sm;
  Buffer bytes;
};
Buffer make_fatbin(std::span<const PlainCubin> cubins);

}  // namespace unkern::container
