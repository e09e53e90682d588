#include "listing/live_margin.h"

#include "support/text.h"

namespace unkern::listing {

void put_register_ranges(const analysis::Machine& machine, const analysis::RegisterSet& set,
                         TextBuffer& out) {
  std::string_view separator;
  for (const analysis::RegisterFile& file : machine.files) {
    const auto put_register = [&](std::string_view before, unsigned id) {
      put(out, before, file.name);
      if (file.count != 1) put(out, id - file.first);
    };
    const unsigned end = file.first + (file.is_listed ? file.count : 0);
    for (unsigned id = file.first; (id = set.next(true, id, end)) != end;) {
      const unsigned first = std::exchange(id, set.next(false, id, end));
      put_register(std::exchange(separator, " "), first);
      if (id - 1 != first) put_register("-", id - 1);
    }
  }
  if (separator.empty()) out.append("none");
}

std::vector<std::string> register_names(const analysis::Machine& machine,
                                        const analysis::RegisterSet& set) {
  std::vector<std::string> names;
  set.for_each([&](analysis::Register id) {
    if (machine.file_of(id).is_listed) names.push_back(machine.name_of(id));
  });
  return names;
}

std::string_view LiveMargin::at(std::uint64_t offset) {
  const bool is_next =
      step_ + 1 < program_.steps.size() && program_.steps[step_ + 1].offset == offset;
  step_ = is_next ? step_ + 1 : program_.step_at(offset);
  if (step_ == analysis::kNowhere) return "";
  text_.clear();
  put(text_, program_.machine->count_general(taken_at(step_)), " live; free: ");
  put_register_ranges(*program_.machine, free_at(step_), text_);
  if (program_.steps[step_].is_unknown) text_.append("; effects unknown");
  return text_.view();
}

analysis::RegisterSet LiveMargin::free_at(analysis::StepIndex step) {
  analysis::RegisterSet free = program_.everything;
  return free -= taken_at(step);
}

const analysis::RegisterSet& LiveMargin::taken_at(analysis::StepIndex step) {
  if (step < first_ || step - first_ >= taken_.size()) {
    const analysis::BlockIndex block = graph_.block_of(step);
    liveness_.taken_in(block, taken_);
    first_ = graph_.blocks[block].first;
  }
  return taken_[step - first_];
}

}  // namespace unkern::listing
