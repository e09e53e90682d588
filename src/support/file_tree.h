// The files that a path stands for: itself, those below a folder, or the members of a zip archive.
// A member's path is that of its archive, a slash, and its name, as in Python's zipimport.
#pragma once

#include "support/input_file.h"
#include "support/zip.h"

namespace unkern {

/// A file that has not been opened yet. Cheap to copy, and safe to use from several threads.
class FoundFile {
 public:
  /// What `path` stands for, sorted. An archive is one file until members() is asked. What cannot
  /// be read is found all the same, so that open() can say why.
  static std::vector<FoundFile> find(const std::string& path);

  /// Maps or unpacks it; see InputFile::map. Throws Error.
  InputFile open() const;

  /// What is in this zip archive, sorted, given what open() has returned. Throws Error.
  std::vector<FoundFile> members(const InputFile& opened) const;

  /// Whether open() would fill much memory with bytes that hold none of the patterns. It finds that
  /// out in little memory. Throws Error.
  bool is_large_and_lacks(std::span<const std::string_view> patterns) const;

  /// The memory that open() fills.
  std::uint64_t unpacked_size() const { return member_.is_deflated ? member_.size : 0; }

  const std::string& path() const { return path_; }
  /// The end of the path, from below the folder or archive that was named.
  std::string_view relative_path() const { return std::string_view(path_).substr(root_size_); }
  /// Whether it was named itself, and not found in something that was.
  bool is_named() const { return is_named_; }
  /// Of a regular file on disk.
  const std::optional<FileId>& id() const { return id_; }

 private:
  class FolderWalk;
  struct Archive;

  FoundFile(std::string path, std::size_t root_size)
      : path_(std::move(path)), root_size_(root_size) {}

  static std::vector<FoundFile> find_in(const FoundFile& archive, const std::string& path);
  FoundFile named() &&;

  std::string path_;
  std::size_t root_size_;
  bool is_named_ = false;
  std::optional<FileId> id_;
  std::string problem_;
  std::shared_ptr<const Archive> archive_;  // of a member
  ZipMember member_;
};

/// Whether the path names a folder, on disk or in an archive, given what find() has found for it.
inline bool is_folder(const std::vector<FoundFile>& found) {
  return found.size() != 1 || !found[0].is_named();
}

/// The regular file on disk that `path` is, or is a member of. "-" is standard input.
std::optional<std::filesystem::path> file_on_disk(std::filesystem::path path);

}  // namespace unkern
