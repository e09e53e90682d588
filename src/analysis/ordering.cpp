#include "analysis/ordering.h"

#include "analysis/forward.h"

namespace unkern::analysis {
namespace {

using ir::Operation;
using namespace ir::resources;  // NOLINT(google-build-using-namespace)

std::uint8_t drained_by(const Instruction& instruction) {
  std::uint8_t drained = 0;
  for (unsigned rest = instruction.waits.counters(); rest != 0; rest &= rest - 1)
    drained |= instruction.waits.limit(std::countr_zero(rest)) == 0 ? rest & -rest : 0;
  return drained;
}

/// The counters that may have accesses under way.
struct UnderWay {
  std::uint8_t any = 0;
  std::uint8_t telling = 0;  // writes, and reads of shared memory

  bool absorb(UnderWay other) {
    const bool grows = ((other.any & ~any) | (other.telling & ~telling)) != 0;
    any |= other.any;
    telling |= other.telling;
    return grows;
  }
  void resume(UnderWay /*at_call*/) {}
};

// For each instruction, the counters whose state something behind it may show before they are
// waited for in full.
std::vector<std::uint8_t> find_observed(const Function& function, const ir::Semantics& semantics,
                                        std::uint8_t copying) {
  std::vector<std::uint8_t> behind(function.instructions.size());
  std::vector<std::uint8_t> at_starts(function.blocks.size());
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (BlockIndex index = function.blocks.size(); index-- > 0;) {
      const Block& block = function.blocks[index];
      std::uint8_t observed = 0;
      for (const BlockIndex next : block.successors) observed |= at_starts[next];
      for (Index i = block.end; i-- > block.first;) {
        behind[i] = observed;
        const Operation& operation = *semantics.statements[i].operation;
        observed &= ~drained_by(function.instructions[i]);
        if (((operation.reads | operation.writes) & kMemory) != 0) observed |= copying;
        if ((operation.writes & kOrder) != 0) observed = 0xff;
      }
      has_changed |= std::exchange(at_starts[index], observed) != observed;
    }
  }
  return behind;
}

}  // namespace

Ordering::Ordering(const Function& function, const ir::Semantics& semantics) {
  bool has_waits = false;
  bool has_observers = false;
  for (Index i = 0; i < function.instructions.size(); ++i) {
    const Operation& operation = *semantics.statements[i].operation;
    has_waits |= operation.kind == Operation::Kind::kWait;
    has_observers |= (operation.writes & kOrder) != 0;
    if (operation.reads != 0 && operation.writes != 0)
      copying_ |= function.instructions[i].result_signals;
  }
  if (!has_waits || (!has_observers && copying_ == 0)) return;

  const std::vector<std::uint8_t> observed = find_observed(function, semantics, copying_);
  awaited_.resize(function.instructions.size());
  const auto step = [&](Index index, UnderWay& pending) {
    const Instruction& instruction = function.instructions[index];
    const Operation& operation = *semantics.statements[index].operation;
    const std::uint8_t left = ~drained_by(instruction);
    const ir::Resources spaces = (operation.reads | operation.writes) & kMemory;
    const std::uint8_t signals = operation.kind == Operation::Kind::kOpaque ? 0xff
                                 : spaces != 0 ? instruction.result_signals
                                               : 0;
    pending.any = (pending.any & left) | signals;
    pending.telling &= left;
    if (operation.writes != 0 || (spaces & kShared) != 0) pending.telling |= signals;
  };
  const std::uint8_t inherited = function.is_entry ? 0 : 0xff;
  const auto visit = [&](Index index, UnderWay pending) {
    const Instruction& instruction = function.instructions[index];
    if (semantics.statements[index].operation->kind != Operation::Kind::kWait) return;
    const std::uint8_t drained = drained_by(instruction);
    const std::uint8_t partial = instruction.waits.counters() & ~drained & pending.telling;
    awaited_[index] = ((drained & pending.any) | partial) & observed[index];
    all_awaited_ |= awaited_[index];
    counted_ |= awaited_[index] & partial;
  };
  for_each_state(function, UnderWay{inherited, inherited}, step, visit);
}

Claim Ordering::claim_of(const Instruction& instruction, const Operation& operation) const {
  const std::uint8_t signals = instruction.result_signals & all_awaited_;
  return {operation.reads | counters(signals),
          operation.writes | (operation.writes != 0 ? counters(signals & counted_) : 0)};
}

Claim Ordering::claim_of_wait(std::uint8_t mask) const {
  if (mask == 0) return {};
  return {kOrder, counters(mask) | ((mask & copying_) != 0 ? kGlobal | kShared : 0)};
}

}  // namespace unkern::analysis
