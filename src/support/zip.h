// Reading zip archives, such as wheels. minizip reads the directory. libdeflate unpacks a member in
// one call, into memory of just its size, and several times as fast as zlib.
#pragma once

#include <functional>
#include <string>

#include "support/bytes.h"

namespace unkern {

inline constexpr std::string_view kZipMemberMagic = "PK\3\4";

/// An archive that has lost its end still does.
bool starts_as_zip(Bytes bytes);
/// It is the end that makes a zip archive. Anything may come first, such as a `#!` line.
bool ends_as_zip(Bytes bytes);

struct ZipMember {
  std::string name;
  Bytes stored;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  bool is_deflated = false;
  std::string problem;  // why it cannot be read

  /// Unpacks it into `size` bytes. Throws Error, as check() does.
  void inflate(std::uint8_t* to) const;
  /// Throws Error unless `bytes` have the member's CRC.
  void check(Bytes bytes) const;

  /// Unpacks a deflated member bit by bit, in little memory, until one of `patterns` shows. Throws
  /// Error.
  bool contains_any(std::span<const std::string_view> patterns) const;
};

/// The files, without the folders, in the directory's order. Throws Error if the directory is
/// damaged, or if members overlap as those of a zip bomb do.
std::vector<ZipMember> read_zip_directory(Bytes archive);

}  // namespace unkern
