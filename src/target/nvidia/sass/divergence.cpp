#include "target/nvidia/sass/divergence.h"

#include <numeric>

#include "analysis/forward.h"

namespace unkern::sass {
namespace {

struct Warp {
  bool is_apart = false;
  ir::RegisterSet anchors;  // the convergence barriers that all its threads have entered
  ir::RegisterSet varying;  // the registers that may differ between them

  bool absorb(const Warp& other) {
    const Warp old = *this;
    is_apart |= other.is_apart;
    anchors &= other.anchors;
    varying |= other.varying;
    return *this != old;
  }
  void resume(const Warp& at_call) { anchors = at_call.anchors; }
  bool operator==(const Warp&) const = default;
};

bool has_own_result(const ir::Instruction& instruction) {
  const ir::Properties* properties = instruction.opcode->properties;
  return properties == nullptr || instruction.is_fence || properties->has("lanes") ||
         properties->value_of("reads") == "SR" ||
         (!properties->memory.empty() && properties->memory[0].space != "constant");
}

void follow_values(const ir::Function& function, const ir::Instruction& instruction, Warp& warp) {
  const auto accesses = function.accesses_of(instruction);
  const bool varies = warp.is_apart || has_own_result(instruction) ||
                      std::ranges::any_of(accesses, [&](const ir::Access& access) {
                        return !access.writes && warp.varying.meets(access.first, access.count);
                      });
  for (const ir::Access& access : accesses) {
    if (!access.writes || function.per_warp.contains(access.first)) continue;
    if (varies) warp.varying.insert(access.first, access.count);
    if (!varies && !access.is_partial && !instruction.is_conditional)
      warp.varying.erase(access.first, access.count);
  }
  if (instruction.is_unknown) (warp.varying |= function.everything) -= function.per_warp;
}

void follow_barriers(const ir::Function& function, const ir::Instruction& instruction, Warp& warp) {
  using enum Lifter::Kind::Event;
  const Lifter::Kind::Event event = Lifter::kind_of(instruction).event;
  const bool is_sure = !instruction.is_conditional;
  // A WARPSYNC has no mask, or that of all lanes.
  if (event == kConverge && is_sure && instruction.access_count == 0 &&
      instruction.flow == ir::Flow::kNext &&
      (Lifter::kind_of(instruction).number == nullptr || Lifter::number_in(instruction) == ~0U))
    warp.is_apart = false;
  for (const ir::Access& access : function.accesses_of(instruction)) {
    if (function.machine->file_of(access.first).is_listed) continue;
    if (event == kRejoin && is_sure && warp.anchors.contains(access.first)) warp.is_apart = false;
    event == kAnchor&& is_sure && !warp.is_apart ? warp.anchors.insert(access.first)
                                                 : warp.anchors.erase(access.first);
  }
}

bool may_part(const ir::Function& function, const ir::Instruction& last, const Warp& warp) {
  if (last.flow == ir::Flow::kExit || last.flow == ir::Flow::kNext ||
      last.flow == ir::Flow::kMark || Lifter::kind_of(last).is_uniform_branch ||
      (!last.is_conditional && last.flow != ir::Flow::kTableJump))
    return false;
  return std::ranges::any_of(function.accesses_of(last), [&](const ir::Access& access) {
    return access.slot != ir::kAssumed && warp.varying.meets(access.first, access.count);
  });
}

}  // namespace

std::vector<std::uint32_t> find_divergent_regions(const ir::Function& function,
                                                  ir::Branches branches) {
  if (function.per_warp == ir::RegisterSet()) return {};
  Warp entry;
  (entry.varying = function.everything) -= function.per_warp;
  std::vector<bool> ends_apart(function.blocks.size());
  const auto starts =
      analysis::solve_forward(function, entry, [&](const ir::Block& block, Warp& warp) {
        for (ir::Index i = block.first; i < block.end; ++i) {
          const ir::Instruction& instruction = function.instructions[i];
          if (branches == ir::Branches::kOnValuesThatDiffer)
            follow_values(function, instruction, warp);
          if (Lifter::kind_of(instruction).may_follow_fence)
            follow_barriers(function, instruction, warp);
        }
        warp.is_apart |= may_part(function, function.last_of(block), warp);
        ends_apart[&block - function.blocks.data()] = warp.is_apart;
      });

  // A region is all that hangs together while the threads are apart.
  std::vector<std::uint32_t> leaders(function.blocks.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::uint32_t block) {
    while (leaders[block] != block) block = leaders[block] = leaders[leaders[block]];
    return block;
  };
  const auto starts_apart = [&](ir::BlockIndex block) {
    return !starts[block] || starts[block].value().is_apart;
  };
  for (ir::BlockIndex index = 0; index < leaders.size(); ++index) {
    if (starts[index] && !ends_apart[index]) continue;
    ir::BlockIndex first = starts_apart(index) ? index : ir::kNowhere;
    analysis::for_each_next(function, function.blocks[index], [&](ir::BlockIndex next) {
      if (first == ir::kNowhere) first = next;
      leaders[leader_of(next)] = leader_of(first);
    });
  }
  std::vector<std::uint32_t> regions(leaders.size(), ir::kNowhere);
  for (ir::BlockIndex index = 0; index < leaders.size(); ++index) {
    if (starts_apart(index)) regions[index] = leader_of(index);
  }
  return regions;
}

}  // namespace unkern::sass
