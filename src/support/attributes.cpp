#include "support/attributes.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "support/text.h"

namespace unkern {
namespace {

constexpr const char* kAccessList = "system.posix_acl_access";

/// For the calls of xattr(7), which tell the size that they need when given none.
template <typename Call>
std::optional<std::string> fetch_sized(const Call& call) {
  std::string value(std::max<ssize_t>(call(nullptr, 0), 0), '\0');
  const ssize_t size = call(value.data(), value.size());
  if (size < 0) return std::nullopt;
  value.resize(size);
  return value;
}

std::vector<std::string> attribute_names(const char* path) {
  const std::string list = fetch_sized([&](char* to, std::size_t size) {
                             return ::listxattr(path, to, size);
                           }).value_or("");
  std::vector<std::string> names;
  for (std::size_t at = 0; at < list.size(); at += names.back().size() + 1)
    names.emplace_back(&list[at]);
  // The access list goes last, since it may take away the right to set the others.
  std::stable_partition(names.begin(), names.end(),
                        [](const std::string& name) { return name != kAccessList; });
  return names;
}

bool copy_attribute(const char* from, int file, const char* name) {
  const auto wanted =
      fetch_sized([&](char* to, std::size_t size) { return ::getxattr(from, name, to, size); });
  if (!wanted) return false;
  // A security label may be right already, and not be ours to set.
  return ::fsetxattr(file, name, wanted->data(), wanted->size(), 0) == 0 ||
         wanted == fetch_sized([&](char* to, std::size_t size) {
           return ::fgetxattr(file, name, to, size);
         });
}

bool is_inherited(std::string_view name, Privileges privileges) {
  if (name == "security.capability") return privileges == Privileges::kKeep;
  return name != "security.ima" && name != "security.evm";  // digests of the old file
}

}  // namespace

std::string inherit_attributes(int file, const std::filesystem::path& old, unsigned mode,
                               Privileges privileges) {
  struct stat wanted {};
  struct stat own {};
  if (::stat(old.c_str(), &wanted) != 0 || ::fstat(file, &own) != 0) {
    ::fchmod(file, mode);
    return "";
  }

  // The owner goes first, since changing it clears the privileges.
  std::vector<std::string> lost;
  if (own.st_gid != wanted.st_gid && ::fchown(file, -1, wanted.st_gid) != 0)
    lost.emplace_back("its group");
  if (own.st_uid != wanted.st_uid && ::fchown(file, wanted.st_uid, -1) != 0)
    lost.emplace_back("its owner");

  ::fremovexattr(file, kAccessList);  // which the folder's default list may have given it
  for (const std::string& name : attribute_names(old.c_str())) {
    if (is_inherited(name, privileges) && !copy_attribute(old.c_str(), file, name.c_str()))
      lost.push_back("its attribute " + printable(name));
  }

  // Privileges must not pass to another owner, even for a moment.
  if (privileges == Privileges::kKeep && lost.empty())
    mode |= wanted.st_mode & (S_ISUID | S_ISGID | S_ISVTX);
  ::fchmod(file, mode);
  return join(lost, " and ");
}

}  // namespace unkern
