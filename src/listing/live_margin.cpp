#include "listing/live_margin.h"

#include "base/text.h"

namespace unkern::listing {

void put_register_ranges(const analysis::Machine& machine, const analysis::RegisterSet& set,
                         TextBuffer& out) {
  std::string_view separator;
  for (const analysis::RegisterFile& file : machine.files) {
    const auto put_register = [&](std::string_view before, unsigned id) {
      base::put(out, before, file.name);
      if (file.count != 1) base::put(out, id - file.first);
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

std::string_view LiveMargin::at(std::uint64_t offset) {
  const bool is_next =
      step_ + 1 < program_.steps.size() && program_.steps[step_ + 1].offset == offset;
  step_ = is_next ? step_ + 1 : program_.step_at(offset);
  if (step_ == analysis::kNowhere) return "";
  if (step_ - first_ >= taken_.size()) {
    const analysis::BlockIndex block = graph_.block_of(step_);
    liveness_.taken_in(block, taken_);
    first_ = graph_.blocks[block].first;
  }
  const analysis::RegisterSet& taken = taken_[step_ - first_];
  analysis::RegisterSet free = program_.everything;
  free -= taken;
  text_.clear();
  base::put(text_, program_.machine->count_general(taken), " live; free: ");
  put_register_ranges(*program_.machine, free, text_);
  if (program_.steps[step_].is_unknown) text_.append("; effects unknown");
  return text_.view();
}

}  // namespace unkern::listing
