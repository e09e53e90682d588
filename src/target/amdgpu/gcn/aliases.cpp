#include "target/amdgpu/gcn/aliases.h"

#include <algorithm>

namespace unkern::gcn {
namespace {

struct Alias {
  std::string_view legacy;
  unsigned since;
  std::string_view name;
};

constexpr Alias kAliases[] = {
#include "../../../../tables/amd/aliases.inc"
};
static_assert(std::ranges::is_sorted(kAliases, {}, &Alias::legacy));

}  // namespace

std::string_view present_name(std::string_view legacy, const Processor& processor) {
  std::string_view name;
  for (const Alias* alias = std::ranges::lower_bound(kAliases, legacy, {}, &Alias::legacy);
       alias != std::end(kAliases) && alias->legacy == legacy; ++alias) {
    if (alias->since <= processor.version()) name = alias->name;
  }
  return name;
}

}  // namespace unkern::gcn
