#include "driver/passes/lines.h"

namespace unkern::passes {

std::optional<std::size_t> Lines::index_of(Id id) const {
  const Entry& entry = entries_[id];
  if (entry.stack == Stack::kErased) return {};
  return entry.stack == Stack::kBefore ? entry.height : size() - 1 - entry.height;
}

void Lines::reserve(std::size_t count) {
  entries_.reserve(count);
  before_.reserve(count);
}

void Lines::insert(std::size_t index, Line line) {
  part_at(index);
  entries_.push_back({std::move(line)});
  push(Stack::kBefore, entries_.size() - 1);
}

void Lines::erase(std::size_t index) {
  part_at(index);
  entries_[after_.back()].stack = Stack::kErased;
  after_.pop_back();
}

void Lines::restore(std::size_t index, Id id) {
  part_at(index);
  push(Stack::kBefore, id);
}

void Lines::push(Stack stack, Id id) {
  std::vector<Id>& ids = stack == Stack::kBefore ? before_ : after_;
  entries_[id].stack = stack;
  entries_[id].height = ids.size();
  ids.push_back(id);
}

void Lines::part_at(std::size_t index) {
  for (; before_.size() > index; before_.pop_back()) push(Stack::kAfter, before_.back());
  for (; before_.size() < index; after_.pop_back()) push(Stack::kBefore, after_.back());
}

}  // namespace unkern::passes
