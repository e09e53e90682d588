// Which of the files in a folder or a zip archive hold GPU code.
#pragma once

#include "support/file_tree.h"

namespace unkern::input {

/// Whether it is to be read as a zip archive. A binary that has GPU code of its own, and an archive
/// behind that, is not.
bool is_zip(const InputFile& file);

/// Throws Error if it is the output of gzip or the like, in which no code can be seen.
void refuse_if_compressed(const InputFile& file);

/// One step of a walk: it opens a file, which is either to be read or to be descended into.
class Visit {
 public:
  /// Throws Error, also if a file that was named is compressed.
  explicit Visit(const FoundFile& found);

  /// Null for a zip archive, and for a large member that plainly holds no GPU code.
  const InputFile* file() const { return opened_ && !is_zip_ ? &*opened_ : nullptr; }
  bool is_archive() const { return is_zip_; }
  /// The files to visit next. It draws on the archive's limits, so call it in the walk's order.
  /// Throws Error.
  std::vector<FoundFile> members() const;

 private:
  const FoundFile* found_;
  std::optional<InputFile> opened_;
  bool is_zip_ = false;
};

/// Opens what FoundFile::find has found, if that is one plain file. A zip archive is replaced by
/// its members. Throws Error.
std::optional<InputFile> open_if_single(std::vector<FoundFile>& found);

/// What a caller that takes one file is looking for.
struct Sought {
  std::string_view what;  // "GPU code"
  std::function<bool(const InputFile&)> is_in;
};

/// Opens a file or an archive's member; see InputFile::map. For a folder or a zip archive, it
/// throws an Error that names the files to choose from: by default, those with GPU code.
InputFile open_one(const std::filesystem::path& path);
InputFile open_one(const std::filesystem::path& path, const Sought& sought);

}  // namespace unkern::input
