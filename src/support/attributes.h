// What a file has besides its bytes, for a new file that takes its place.
#pragma once

#include <filesystem>
#include <string>

namespace unkern {

/// Set-id bits and capabilities, which only an edited copy of the same program may inherit.
enum class Privileges { kDrop, kKeep };

/// Gives `file` the owner, group and extended attributes of the file at `old`, among them its
/// access control list, and then the permissions `mode`. Returns what it was not allowed to give,
/// such as "its owner", or nothing. Writing to `file` afterwards clears its privileges.
std::string inherit_attributes(int file, const std::filesystem::path& old, unsigned mode,
                               Privileges privileges);

}  // namespace unkern
