#include "analysis/proof/timing.h"

#include "analysis/revision.h"
#include "ir/target.h"

namespace unkern::proof {
namespace {

// An instruction with a short stall must be as it was, and so must the one behind it.
std::optional<Difference> find_unchecked_stall(const Subjects& subjects) {
  const auto& [old, fresh] = subjects;
  const auto& stalls = fresh.semantics.unchecked_stalls;
  if (stalls.empty()) return {};
  const analysis::Revision revision(old.function, fresh.function);
  const auto kept = revision.old_indices();
  for (const ir::Block& block : fresh.function.blocks) {
    for (Index i = block.first; i < block.end && block.is_reached; ++i) {
      if (!stalls[i]) continue;
      bool is_as_before = kept[i] != kNowhere && !old.semantics.unchecked_stalls.empty() &&
                          old.semantics.unchecked_stalls[kept[i]] == stalls[i];
      if (i + 1 < block.end) is_as_before &= kept[i + 1] == kept[i] + 1;
      if (!is_as_before)
        return Difference{
            i, concat("the stalls around ", fresh.place(i),
                      " have changed, and cannot be checked; --reschedule gives safe ones")};
    }
  }
  return {};
}

}  // namespace

std::optional<Difference> find_new_hazard(const Subjects& subjects) {
  const auto& [old, fresh] = subjects;
  if (std::ranges::equal(old.function.code, fresh.function.code) &&
      old.function.launch_registers == fresh.function.launch_registers)
    return {};
  if (auto difference = find_unchecked_stall(subjects)) return difference;
  const auto unnamed = [](Index /*index*/) { return std::string(); };
  std::vector<ir::Finding> found = analysis::find_doubtful(fresh.function, unnamed);
  if (found.empty()) return {};
  analysis::Revision(old.function, fresh.function)
      .keep_new(found, analysis::find_doubtful(old.function, unnamed));
  if (found.empty()) return {};

  // Finding a line takes time, so only the one that is wanted gets its name.
  const ir::Finding first = *std::ranges::min_element(found, {}, &ir::Finding::index);
  const auto name = [&](Index index) {
    return index == first.other || index == first.index ? fresh.name(index) : "another";
  };
  for (const ir::Finding& finding : analysis::find_doubtful(fresh.function, name)) {
    if (finding.index == first.index && finding.other == first.other && finding.kind == first.kind)
      return Difference{first.index,
                        concat(fresh.name(first.index), " has a new hazard: ", finding.message)};
  }
  return Difference{first.index, first.message};
}

}  // namespace unkern::proof
