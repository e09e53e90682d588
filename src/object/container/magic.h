// Searching bytes for the magic numbers of all that holds GPU code, in one pass. Each number also
// turns up by chance and among the constants of programs that read such files, so a format has its
// own test of what follows.
#pragma once

#include <elf.h>

#include <array>

#include "support/bytes.h"

namespace unkern::container {

inline constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
inline constexpr std::string_view kPlainBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
inline constexpr std::string_view kCompressedBundleMagic = "CCOB";
inline constexpr std::string_view kOffloadBinaryMagic = "\x10\xff\x10\xad";
/// Those and ELF's, each of which may stand anywhere in a file.
inline constexpr std::array<std::string_view, 5> kMagicNumbers = {
    kFatbinMagic, ELFMAG, kPlainBundleMagic, kCompressedBundleMagic, kOffloadBinaryMagic};
/// This one counts only at the start of a file.
inline constexpr std::string_view kKpackMagic = "KPAK";

/// Where the first of kMagicNumbers starts, at or after `from`; or the size of `bytes`.
std::size_t find_magic(Bytes bytes, std::size_t from);

/// The same for the first that `is_credible` accepts. That gets all bytes from the number on.
inline std::size_t find_magic(Bytes bytes, std::size_t from, bool (*is_credible)(Bytes)) {
  while ((from = find_magic(bytes, from)) < bytes.size() && !is_credible(bytes.subspan(from)))
    ++from;
  return from;
}

}  // namespace unkern::container
