/// @file
/// Putting edited kernels, or a whole image, back into a file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <unkern/assemble.h>
#include <unkern/disassemble.h>

namespace unkern {

/// A kernel listing, a module listing, or the bytes of a cubin or a code object.
struct Replacement {
  std::string name;  ///< what messages call it
  std::string_view content;
  MacroOptions macros{};
};

/// A changed copy of a file. It shares most of its bytes with the Binary, which it keeps alive.
class Patched {
 public:
  struct Impl;
  explicit Patched(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  /// What was changed to fit the code, and which other copies of the kernels stay as they were.
  std::span<const std::string> notes() const;

  std::vector<std::uint8_t> bytes() const;

  /// The file appears whole or not at all, with the mode bits of the original unless others are
  /// given. "-" is standard output. In place, it keeps the owner and extended attributes too, and
  /// throws Error if something else has changed the file since it was loaded.
  void save(const std::filesystem::path& path, std::optional<unsigned> mode = {}) const;

 private:
  std::shared_ptr<const Impl> impl_;
};

/// Replaces the kernels that the listings name and their identical copies, among those selected. A
/// cubin or a module listing replaces the one image that is selected. Throws Error.
Patched patch(const Binary& binary, std::span<const Replacement> replacements,
              const DecodeOptions& options = {}, SchedulingOptions scheduling = {});

}  // namespace unkern
