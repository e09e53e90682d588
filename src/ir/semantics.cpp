#include "ir/semantics.h"

#include "support/huge_pages.h"

namespace unkern::ir {

Resources resources::of_space(std::string_view space) {
  if (space == "shared") return kShared;
  if (space == "local") return kLocal;
  if (space == "tensor") return kTensor;
  if (space == "constant") return 0;
  return space == "generic" ? kGlobal | kShared | kLocal : kGlobal;
}

void Operation::add_variant(std::uint32_t variant, std::vector<std::uint8_t> order) {
  family = std::min(family, variant);
  for (std::size_t i = 0; i < order.size(); ++i) unordered |= order[i] != i ? 1U << i : 0;
  variants.push_back({variant, std::move(order)});
}

// Nothing passes a volatile or atomic access within its space, since that may be a flag's.
void Operation::access(std::span<const Memory> memory, bool is_volatile) {
  for (const Memory& one : memory) {
    const Resources space = resources::of_space(one.space);
    const bool is_ordered = is_volatile || one.is_atomic;
    (one.writes || is_ordered ? writes : reads) |= space | (is_ordered ? resources::kOrder : 0);
    may_poll |= (space & resources::kShared) != 0;
  }
  kind = writes != 0 ? Kind::kEffect : Kind::kLoad;
}

void Operation::become_fence() {
  kind = Kind::kEffect;
  writes = resources::kEverything;
}

void Semantics::reserve(std::size_t instructions) {
  reserve_in_huge_pages(statements, instructions);
  reserve_in_huge_pages(inputs, 4 * instructions);
  results.reserve(2 * instructions);
}

}  // namespace unkern::ir
