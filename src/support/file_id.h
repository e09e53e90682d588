// Telling whether two paths lead to one file, and whether a file has been written.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <optional>

namespace unkern {

/// The same under all of a file's names.
struct FileId {
  explicit FileId(const struct stat& status) : device(status.st_dev), inode(status.st_ino) {}
  auto operator<=>(const FileId&) const = default;

  dev_t device;
  ino_t inode;
};

/// Changes when a file is written or replaced. Unlike st_ctime, it stays when the file is renamed
/// or deleted, which does a reader no harm.
struct FileVersion {
  explicit FileVersion(const struct stat& status)
      : id(status),
        size(status.st_size),
        seconds(status.st_mtim.tv_sec),
        nanoseconds(status.st_mtim.tv_nsec) {}
  auto operator<=>(const FileVersion&) const = default;

  FileId id;
  std::uint64_t size;
  std::int64_t seconds;
  std::int64_t nanoseconds;
};

/// Of the regular file that `path` leads to, if any. "-" stands for the descriptor `dash`.
inline std::optional<FileVersion> version_at(const std::filesystem::path& path, int dash = -1) {
  struct stat status {};
  const int result = path == "-" ? ::fstat(dash, &status) : ::stat(path.c_str(), &status);
  if (result != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion(status);
}

inline std::optional<FileId> regular_file_at(const std::filesystem::path& path, int dash = -1) {
  const auto version = version_at(path, dash);
  return version ? std::optional(version->id) : std::nullopt;
}

}  // namespace unkern
