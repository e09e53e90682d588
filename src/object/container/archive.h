// Static archives, of the GNU, BSD and Windows kinds.
#pragma once

#include <optional>

#include "support/rope.h"

namespace unkern::container {

struct Member {
  std::string_view name;
  Bytes data;
};

bool is_archive(Bytes bytes);

/// A thin archive holds only the paths of its members.
bool is_thin_archive(Bytes bytes);

/// An archive of these files, named by their numbers, with no symbol table.
Buffer make_archive(std::span<const Buffer> files);

/// The archive with other contents for some members, and its symbol tables adjusted.
Rope replace_members(Bytes archive, std::span<const std::pair<Bytes, Rope>> members);

/// Steps through an archive's members, passing over its symbol and name tables.
class ArchiveReader {
 public:
  explicit ArchiveReader(Bytes archive);

  /// None at the end. Throws Error at a broken header, and stays there.
  std::optional<Member> next();

  /// What has not been read yet.
  Bytes rest() const { return archive_.subspan(offset_); }

 private:
  Member with_full_name(Member member) const;

  Bytes archive_;
  std::size_t offset_;
  std::string_view long_names_;
};

}  // namespace unkern::container
