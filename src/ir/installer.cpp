#include "ir/installer.h"

#include "support/digest.h"
#include "support/fail.h"

namespace unkern::ir {

void Installer::declare(const Function& listed, Faults& faults) {
  const auto shape = [](const Variable& one) {
    return std::tie(one.space, one.size, one.alignment, one.data);
  };
  for (const Variable& variable : listed.variables) {
    faults.attempt([&] {
      const auto [first, is_first] = declared_.emplace(variable.name, &variable);
      if (is_first) return add_variable(variable);
      if (shape(*first->second) != shape(variable))
        blame(variable.at, "`", printable(variable.name), "` is declared otherwise already");
    });
  }
}

std::size_t Installer::add_function(const Function& listed) {
  blame(listed.at, "no function can be added to an image of this kind");
}

void Installer::remove_function(std::size_t /*index*/) {
  fail("no function can be removed from an image of this kind");
}

void Installer::add_variable(const Variable& variable) {
  blame(variable.at, "no variable can be added to an image of this kind");
}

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
