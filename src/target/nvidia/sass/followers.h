// What comes soon after a fence or a matrix product, and may depend on it in a way that no register
// shows.
#pragma once

#include "target/nvidia/sass/lifter.h"

namespace unkern::sass {

inline bool holds_up_followers(const ir::Instruction& instruction) {
  return instruction.is_fence ||
         (Lifter::kind_of(instruction).may_follow_fence && instruction.opcode->has("barrier"));
}

/// Calls `visit` with the index of each and its distance in cycles, as far as the longest stall
/// reaches. Where control may leave the block before that, the last index is kNowhere.
template <typename Visitor>
void for_each_follower(const ir::Function& function, ir::Index fence, const Visitor& visit) {
  const ir::Index end = function.blocks[function.block_of(fence)].end;
  unsigned distance = function.instructions[fence].cycles;
  for (ir::Index i = fence + 1; distance < kLongestStall; ++i) {
    if (i == end) return visit(ir::kNowhere, distance);
    if (Lifter::kind_of(function.instructions[i]).may_follow_fence) visit(i, distance);
    distance += function.instructions[i].cycles;
  }
}

struct NextProduct {
  ir::Index index;
  unsigned distance;
};

/// For a product, the next one in its block, if that is near.
inline std::optional<NextProduct> next_product(const Latencies& latencies,
                                               const ir::Function& function, ir::Index product) {
  constexpr unsigned kNear = 64;
  const auto is_product = [&](ir::Index i) {
    return latencies.operation(function.instructions[i].opcode->timing).is_product;
  };
  if (!is_product(product)) return {};
  const ir::Index end = function.blocks[function.block_of(product)].end;
  unsigned distance = function.instructions[product].cycles;
  for (ir::Index i = product + 1; i < end && distance < kNear; ++i) {
    if (is_product(i)) return NextProduct{i, distance};
    distance += function.instructions[i].cycles;
  }
  return {};
}

}  // namespace unkern::sass
