#include "ir/installer.h"

#include "support/digest.h"

namespace unkern::ir {

bool has_other_origin(const Function& listed, const Kernel& old) {
  return listed.origin && listed.origin->digest != digest_of(old.code) &&
         !std::ranges::equal(old.code, listed.code);
}

bool have_same_parameters(const Kernel& one, const Kernel& other) {
  const auto passed = [](const Kernel& kernel) {
    std::vector<Parameter> places;
    for (const Parameter& parameter : kernel.parameters) {
      if (!parameter.kind.starts_with("hidden_"))
        places.push_back({parameter.offset, parameter.size});
    }
    return places;
  };
  return passed(one) == passed(other);
}

void blame_stale(const char* at, const Kernel& old, std::string_view what) {
  throw Fault{
      at,
      concat("kernel ", old.id(), " has ", what, " than the one that this was printed from"),
      {"print it again, and make the edit in the new listing"}};
}

}  // namespace unkern::ir
