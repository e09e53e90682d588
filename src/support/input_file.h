#pragma once

#include <string>

#include <unkern/error.h>

#include "support/mapping.h"

namespace unkern {

/// The regular file that some bytes were read from, as it was then.
struct FileOrigin {
  std::filesystem::path path;  // absolute
  FileVersion version;
  unsigned mode;            // the permissions
  bool is_archive = false;  // of which the bytes are one member
};

/// The bytes of a file. Cheap to copy. "-" is standard input. Everything throws Error.
class InputFile {
 public:
  /// Reads the file into memory.
  explicit InputFile(const std::filesystem::path& path) : InputFile(map(path).in_memory()) {}
  InputFile(Buffer content, std::string name);

  /// Maps the file if it is large. Another program can then change the bytes, so trust nothing
  /// that is made of them until check_unchanged() has passed.
  static InputFile map(const std::filesystem::path& path);

  /// The same bytes, no longer depending on the file.
  InputFile in_memory() const;

  /// A member of this archive, whose bytes are `owner`'s or else part of the archive's own.
  InputFile member(std::string name, Bytes bytes, std::shared_ptr<const void> owner = {}) const;

  void check_unchanged() const;

  /// Returns `action(bytes())` if the file stayed unchanged. If not, that is the error, whatever
  /// `action` has thrown.
  template <typename Action>
  auto use(const Action& action) const {
    try {
      if constexpr (std::is_void_v<decltype(action(bytes_))>) {
        action(bytes_);
        check_unchanged();
      } else {
        auto result = action(bytes_);
        check_unchanged();
        return result;
      }
    } catch (const std::exception&) {
      check_unchanged();
      throw;
    }
  }

  Bytes bytes() const { return bytes_; }
  /// Null unless the bytes lie in one.
  const Mapping* mapping() const { return mapping_.get(); }
  const std::optional<FileOrigin>& origin() const { return origin_; }

  /// What messages call the file; safe to print.
  const std::string& name() const { return name_; }

 private:
  explicit InputFile(std::string name, std::optional<FileOrigin> origin)
      : name_(std::move(name)), origin_(std::move(origin)) {}

  void hold(Buffer content);
  void read_range(int file, std::uint64_t offset, std::size_t size);
  [[noreturn]] void fail_changed() const;

  std::string name_;
  std::optional<FileOrigin> origin_;
  Bytes bytes_;
  std::shared_ptr<const Mapping> mapping_;
  std::shared_ptr<const void> memory_;
};

/// Fresh memory that is about to be filled.
std::shared_ptr<std::uint8_t[]> allocate_to_fill(std::size_t size);

}  // namespace unkern
