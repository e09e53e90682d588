#include "gcn/aliases.h"

#include <algorithm>

namespace unkern::gcn {
namespace {

struct Alias {
  std::string_view older;
  unsigned since;
  std::string_view name;
};

constexpr Alias kAliases[] = {
#include "../../tables/amd/aliases.inc"
};
static_assert(std::ranges::is_sorted(kAliases, {}, &Alias::older));

}  // namespace

std::string_view present_name(std::string_view older, const Processor& processor) {
  std::string_view name;
  for (const Alias& alias : std::ranges::equal_range(kAliases, older, {}, &Alias::older)) {
    if (alias.since <= processor.version()) name = alias.name;
  }
  return name;
}

}  // namespace unkern::gcn
