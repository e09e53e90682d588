#include "driver/edit/match_skeleton.h"

#include <set>

#include "target/arch_names.h"

namespace unkern::edit {
namespace {

std::set<std::string_view> names_to_remove(const listing::Listing& parsed,
                                           std::span<const std::string_view> names) {
  const std::set<std::string_view> known(names.begin(), names.end());
  std::set<std::string_view> removed;
  for (const ir::Function& removal : parsed.removals) {
    if (!known.contains(removal.name.value()))
      blame(removal.at, "the module has no function of this name");
    removed.insert(removal.name.value());
  }
  return removed;
}

// From version 2, a listing that was cut has been refused for its missing `.end`. So the functions
// that it has are those that the user wants.
void infer_changes(listing::Listing& parsed, std::span<const std::string_view> names,
                   std::vector<Fault>& notes) {
  if (parsed.kernels.empty() || parsed.kernels[0].listing_version < 2) return;
  const std::set<std::string_view> known(names.begin(), names.end());
  std::set<std::string> listed;
  for (const ir::Function& removal : parsed.removals) listed.insert(removal.name.value());
  for (ir::Function& kernel : parsed.kernels) {
    if (!kernel.name) continue;
    listed.insert(*kernel.name);
    if (!known.contains(*kernel.name) && !std::exchange(kernel.is_new, true))
      notes.push_back({kernel.at, concat(quote_name(*kernel.name), " is added to the module")});
  }
  const char* at = parsed.skeleton.value().at;
  for (const std::string_view name : known) {
    if (!listed.emplace(name).second) continue;
    ir::Heading heading = parsed.kernels[0];
    heading.at = at;
    heading.name = name;
    parsed.removals.push_back({std::move(heading)});
    notes.push_back({at, concat(quote_name(name), " is removed, since the listing lacks it")});
  }
}

}  // namespace

void check_new_name(const ir::Function& function) {
  if (function.name.value_or("").empty() ||
      function.name.value_or("").find('\0') != std::string::npos)
    blame(function.at, "a new function needs a name");
}

// The skeleton's functions stand in its order. Others follow them, or are new by now.
std::vector<std::size_t> match_skeleton(listing::Listing& parsed, ir::Installer& installer,
                                        std::vector<Fault>& notes) {
  std::vector<ir::Function>& kernels = parsed.kernels;
  const std::vector<std::string_view> names = installer.names();
  infer_changes(parsed, names, notes);
  const std::set<std::string_view> removed = names_to_remove(parsed, names);
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < names.size(); ++i)
    removed.contains(names[i]) ? installer.remove_function(i) : indices.push_back(i);
  std::erase_if(kernels, [&](const ir::Function& one) {
    return !one.is_new && one.name && removed.contains(*one.name);
  });
  const std::size_t old_ones =
      std::ranges::stable_partition(kernels, std::not_fn(&ir::Function::is_new)).begin() -
      kernels.begin();

  const std::string arch = installer.arch();
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (i < std::min(indices.size(), old_ones) && kernels[i].name != names[indices[i]])
      blame(kernels[i].at, "expected the module's next kernel, ", quote_name(names[indices[i]]));
    if (target::base_arch(kernels[i].arch) != arch || kernels[i].arch != kernels[0].arch)
      blame(kernels[i].at, "this kernel is for ", kernels[i].arch, ", and the module's flags say ",
            arch);
  }
  if (old_ones < indices.size())
    blame(parsed.skeleton.value().at, "the listing lacks the kernel ",
          quote_name(names[indices[old_ones]]), "; a `.remove` line takes one out");
  for (ir::Function& kernel : std::span(kernels).subspan(indices.size())) {
    check_new_name(kernel);
    kernel.is_new = true;
    indices.push_back(installer.add_function(kernel));
  }
  return indices;
}

}  // namespace unkern::edit
