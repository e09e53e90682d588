#include "driver/edit/source_file.h"

#include "driver/edit/check_launch.h"
#include "support/fail.h"

namespace unkern::edit {
namespace {

std::map<std::string_view, std::size_t> index_functions(const listing::Listing& parsed) {
  std::map<std::string_view, std::size_t> indices;
  for (std::size_t i = 0; i < parsed.kernels.size(); ++i) {
    if (const auto& name = parsed.kernels[i].name) indices.emplace(*name, i);
  }
  return indices;
}

}  // namespace

Assembly link_source_file(const Source& source, const listing::Listing& parsed,
                          ir::SourceFile::Product product) {
  Faults faults;
  std::vector<Fault> notes;
  Buffer bytes = within([&] { return source.name(); },
                        [&] { return parsed.file->link(parsed.kernels, product, notes, faults); });
  source.report(std::move(faults.list));
  return {std::move(bytes), source.describe_notes(std::move(notes))};
}

Assembly link_replacement(const Source& source, listing::Listing& parsed, const Module& old,
                          Reviewer& reviewer) {
  const auto indices = index_functions(parsed);
  Faults faults;
  std::vector<Fault> notes;
  for (const Kernel& kernel : old.kernels()) {
    const auto found = indices.find(kernel.name);
    if (found == indices.end()) continue;
    ir::Function& function = parsed.kernels[found->second];
    reviewer.add_waits(function, {old, kernel}, notes, faults);
    if (!std::ranges::equal(function.target->link_in_place(function, {old, kernel}), kernel.code))
      reviewer.review(function, ir::Placed{old, kernel}, source, faults);
  }
  source.report(std::move(faults.list));

  Assembly assembly = link_source_file(source, parsed, ir::SourceFile::Product::kImage);
  for (const std::string& note : source.describe_notes(std::move(notes))) {
    if (std::ranges::count(assembly.notes, note) == 0) assembly.notes.push_back(note);
  }
  if (reviewer.allows_hazards()) return assembly;
  const Module fresh = Binary::from_bytes(assembly.bytes, source.name()).open(0);
  for (const Objection& objection : check_launches(&old, fresh, reviewer.targets())) {
    const auto found = indices.find(fresh.kernels()[objection.kernel].name);
    faults.list.push_back(
        objection.fault_in(parsed.kernels[found != indices.end() ? found->second : 0]));
  }
  source.report(std::move(faults.list));
  return assembly;
}

bool replaces_whole(const listing::Listing& parsed, const Module& old) {
  const auto indices = index_functions(parsed);
  std::size_t shared = 0;
  for (const Kernel& kernel : old.kernels()) {
    if (kernel.is_entry && !indices.contains(kernel.name)) return false;
    shared += indices.count(kernel.name);
  }
  return shared != parsed.kernels.size() || parsed.file->find_data(parsed.kernels) != nullptr;
}

}  // namespace unkern::edit
