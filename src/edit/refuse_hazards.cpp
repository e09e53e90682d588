#include "edit/refuse_hazards.h"

namespace unkern::edit {

void refuse_hazards(listing::Analyser& analyser, const listing::KernelDraft& draft,
                    const base::Source& source, base::Faults& faults) {
  const auto analysis = analyser.analyse(draft);
  const auto line_of = [&](analysis::StepIndex step) {
    return draft.lines.at(draft.function ? analysis->program.steps[step].offset / 4 : step);
  };
  std::vector<const char*> line_ends;
  const auto name = [&](analysis::StepIndex step) {
    for (std::size_t at = 0;
         line_ends.empty() || line_ends.back() != source.code().data() + source.code().size();
         ++at) {
      at = std::min(source.code().find('\n', at), source.code().size());
      line_ends.push_back(source.code().data() + at);
    }
    return base::concat("the ", analysis->mnemonic_of(step), " of line ",
                        std::ranges::lower_bound(line_ends, line_of(step)) - line_ends.begin() + 1);
  };
  const std::size_t first = faults.list.size();
  for (analysis::Finding& finding : analysis->find_hazards(name).findings) {
    if (faults.list.size() < base::Faults::kMost)
      faults.list.push_back({line_of(finding.step), "hazard: " + finding.message});
  }
  if (faults.list.size() != first)
    faults.list[first].hints = {
        "--reschedule works out what is missing, and --allow-hazards takes the code as it is"};
}

}  // namespace unkern::edit
