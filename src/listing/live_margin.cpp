#include "listing/live_margin.h"

#include "base/text.h"

namespace unkern::listing {

std::string register_ranges(const analysis::Machine& machine, const analysis::RegisterSet& set) {
  std::string text;
  set.for_each([&](analysis::Register id) {
    const bool follows = id != 0 && set.contains(id - 1);
    const analysis::RegisterFile& file = machine.file_of(id);
    const bool starts = !follows || id == file.first;
    if (!file.is_listed || (!starts && file.has(id + 1) && set.contains(id + 1))) return;
    base::put(text, text.empty() ? "" : starts ? " " : "-", file.name);
    if (file.count != 1) base::put(text, id - file.first);
  });
  return text.empty() ? "none" : text;
}

std::string LiveMargin::at(std::uint64_t offset) {
  const analysis::StepIndex step = program_.step_at(offset);
  if (step == analysis::kNowhere) return "";
  const analysis::BlockIndex block = graph_.block_of(step);
  if (std::exchange(block_, block) != block) liveness_.taken_in(block, taken_);
  const analysis::RegisterSet& taken = taken_[step - graph_.blocks[block].first];
  analysis::RegisterSet free = program_.everything;
  free -= taken;
  return base::concat(program_.machine->count_general(taken),
                      " live; free: ", register_ranges(*program_.machine, free),
                      program_.steps[step].is_unknown ? "; effects unknown" : "");
}

}  // namespace unkern::listing
