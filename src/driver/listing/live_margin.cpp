#include "driver/listing/live_margin.h"

#include "support/text.h"

namespace unkern::listing {

void put_register_ranges(const ir::Machine& machine, const ir::RegisterSet& set, TextBuffer& out) {
  std::string_view separator;
  for (const ir::RegisterFile& file : machine.files) {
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

std::string_view LiveMargin::at(std::uint64_t offset) {
  const bool is_next = index_ + 1 < function_.instructions.size() &&
                       function_.instructions[index_ + 1].offset == offset;
  index_ = is_next ? index_ + 1 : function_.index_at(offset);
  if (index_ == ir::kNowhere) return "";
  text_.clear();
  put(text_, function_.machine->count_general(taken_at(index_)), " live; free: ");
  put_register_ranges(*function_.machine, free_at(index_), text_);
  if (function_.instructions[index_].is_unknown) text_.append("; effects unknown");
  return text_.view();
}

ir::RegisterSet LiveMargin::free_at(ir::Index index) {
  ir::RegisterSet free = function_.everything;
  return (free -= taken_at(index)) -= liveness_.withheld_at(index);
}

const ir::RegisterSet& LiveMargin::taken_at(ir::Index index) {
  if (index < first_ || index - first_ >= taken_.size()) {
    const ir::BlockIndex block = function_.block_of(index);
    liveness_.taken_in(block, taken_);
    first_ = function_.blocks[block].first;
  }
  return taken_[index - first_];
}

}  // namespace unkern::listing
