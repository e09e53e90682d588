#include "analysis/block_dependences.h"

#include <bitset>

namespace unkern::analysis {
namespace {

using ir::Operation;

// Two more resources, which no operation claims by itself.
constexpr ir::Resources kPlace = 1U << 31;     // all read it, and what cannot be passed writes it
constexpr ir::Resources kTogether = 1U << 30;  // which threads of the warp run together

}  // namespace

BlockDependences::BlockDependences(const Function& function, ir::Semantics semantics)
    : function_(function), semantics_(std::move(semantics)), ordering_(function, semantics_) {}

template <typename Visitor>
void BlockDependences::for_each_thing(Index index, const Visitor& visit) const {
  const Instruction& instruction = function_.instructions[index];
  const ir::Statement& statement = semantics_.statements[index];
  const Operation& operation = *statement.operation;
  Claim claim = operation.kind == Operation::Kind::kWait
                    ? ordering_.claim_of_wait(index, ordering_.awaited_at(index))
                    : ordering_.claim_of(instruction, operation);
  const Flow flow = instruction.flow;
  const bool is_fixed = operation.is_fixed || instruction.is_unknown ||
                        operation.kind == Operation::Kind::kOpaque ||
                        (flow != Flow::kNext && flow != Flow::kMark && flow != Flow::kPush);
  bool minds_threads = operation.is_across_lanes;
  const auto visit_register = [&](Register id, bool writes) {
    minds_threads |= semantics_.per_warp.contains(id);
    visit(id, writes);
  };
  for (const ir::Input input : statement.guard) {
    if (input.is_register()) visit_register(input.value(), false);
  }
  for (const ir::Input input : semantics_.inputs_of(statement)) {
    if (input.is_register()) visit_register(input.value(), false);
  }
  for (const Register id : semantics_.results_of(statement)) visit_register(id, true);
  if (operation.holds_registers) semantics_.held.for_each([&](Register id) { visit(id, true); });

  claim.reads |= kPlace | (minds_threads && semantics_.threads_part ? kTogether : 0);
  claim.writes &= ~(kPlace | kTogether);
  claim.writes |= (is_fixed ? kPlace : 0) | (operation.converges ? kTogether : 0);
  for (ir::Resources rest = claim.reads | claim.writes; rest != 0; rest &= rest - 1)
    visit(ir::RegisterSet::kSize + std::countr_zero(rest), (claim.writes & rest & -rest) != 0);
}

std::vector<BlockDependences::Edge> BlockDependences::of(const Block& block) const {
  using enum Edge::Kind;
  struct Users {
    Index writer = kNowhere;
    std::vector<Index> readers;  // since then
  };
  std::vector<Users> all(kThings);
  std::vector<Edge> edges;
  std::vector<Index> last_later(block.end - block.first, kNowhere);
  for (Index later = block.first; later < block.end; ++later) {
    for_each_thing(later, [&](unsigned thing, bool writes) {
      const bool is_register = thing < ir::RegisterSet::kSize;
      const auto add = [&](Index earlier, Edge::Kind kind) {
        if (earlier == kNowhere || earlier == later ||
            std::exchange(last_later[earlier - block.first], later) == later)
          return;
        if (is_register) return edges.push_back({earlier, later, kind, thing});
        const auto is_fence = [&](Index index) {
          return semantics_.statements[index].operation->writes == ir::resources::kEverything;
        };
        const bool is_memory =
            (1U << (thing - ir::RegisterSet::kSize) & ir::resources::kMemory) != 0;
        edges.push_back({earlier, later,
                         is_memory && !is_fence(earlier) && !is_fence(later) ? kMemory : kOrder});
      };
      Users& users = all[thing];
      add(users.writer, writes ? kWriteAfterWrite : kReadAfterWrite);
      if (!writes) return users.readers.push_back(later);
      for (const Index reader : users.readers) add(reader, kWriteAfterRead);
      users.writer = later;
      users.readers.clear();
    });
  }
  return edges;
}

bool BlockDependences::may_pass(Index index, Index first, Index end) const {
  std::array<std::bitset<kThings>, 2> own;  // read, and written
  for_each_thing(index, [&](unsigned thing, bool writes) { own[writes ? 1 : 0].set(thing); });
  bool is_free = true;
  for (Index other = first; other < end && is_free; ++other) {
    for_each_thing(other, [&](unsigned thing, bool writes) {
      is_free &= !own[1][thing] && !(writes && own[0][thing]);
    });
  }
  return is_free;
}

bool BlockDependences::may_leave_block(Index index) const {
  return function_.instructions[index].flow == Flow::kNext;
}

}  // namespace unkern::analysis
