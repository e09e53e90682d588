#include "sass/flow.h"

namespace unkern::sass {

Flow::Flow(const isa::Table& table, Roles& roles, const Code& code,
           std::span<const std::uint64_t> labelled)
    : ways_in_(code.size() + 1) {
  const auto index_of = [&](std::uint64_t address) {
    return std::min<std::size_t>(code.layout.index(address - code.base), code.size());
  };
  // Before Volta, SSY and its like put any label on the stack that returns take theirs from.
  const bool has_stack = !code.layout.is_wide();
  for (const std::uint64_t address : labelled)
    ways_in_[index_of(address)] |= has_stack ? kByJump | kByReturn : kByJump;
  const bool has_joins = code.layout.scheduling == Scheduling::kByte;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const Word word = code.word(i);
    const Role role = roles.of(word);
    if (has_joins && Anatomy(table, word, 0).has(".S")) returns_.push_back(i);
    if (role == Role::kNone) continue;
    if (role == Role::kJumpTable) table_jumps_.push_back(i);
    if (role == Role::kReturn) returns_.push_back(i);
    if (role == Role::kCall) {
      const auto label = std::ranges::upper_bound(labelled, code.address(i));
      ways_in_[label != labelled.end() && !has_stack ? index_of(*label) : i + 1] |= kByReturn;
    }
    const isa::Form* form = table.find_form(word);
    if (form == nullptr || !form->has_code_address || role == Role::kReturn) continue;
    const std::size_t target = index_of(isa::target_of(table, *form, word, code.address(i)));
    ways_in_[target] |= kByJump;
    branches_.emplace(target, i);
  }
}

}  // namespace unkern::sass
