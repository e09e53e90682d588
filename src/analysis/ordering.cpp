#include "analysis/ordering.h"

#include <numeric>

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

// Why a wait may matter: what it waits for, and what can tell behind it. Each reason has a byte of
// counters in a Reasons.
enum Reason : unsigned {
  kBeforeOrder,   // any access, before a barrier, a fence or an atomic
  kCountedOrder,  // the same for a write or a shared read, where a partial wait counts too
  kBeforeAccess,  // a copy, a fence or an ordered load, before any access
  kBeforeStore,   // a scalar load, before a store of the lanes
  kBeforeScalar,  // a store of the lanes, before a scalar load
};
using Reasons = std::uint64_t;

constexpr Reasons kEachReason = 0x0101010101;
constexpr Reasons byte_of(Reason reason, bool holds) {
  return holds ? Reasons{0xff} << 8 * reason : 0;
}
constexpr std::uint8_t counters_in(Reasons reasons) {
  return reasons | reasons >> 8 | reasons >> 16 | reasons >> 24 | reasons >> 32;
}

struct Roles {
  Reasons starts = 0;    // for which it is under way, if it has the counter
  Reasons observes = 0;  // for which it can tell
};

Roles roles_of(const Operation& operation) {
  const ir::Resources spaces = (operation.reads | operation.writes) & kMemory;
  const bool is_ordered = (operation.writes & kOrder) != 0;
  const bool is_fence = operation.writes == kEverything;
  const bool is_copy = operation.reads != 0 && operation.writes != 0;
  const bool lanes_store = !operation.is_scalar && (operation.writes & kGlobal) != 0;
  const bool is_early = is_copy || is_fence || (is_ordered && !operation.results.empty()) ||
                        (operation.is_scalar && operation.writes != 0);
  return {byte_of(kBeforeOrder, spaces != 0) |
              byte_of(kCountedOrder, operation.writes != 0 || (spaces & kShared) != 0) |
              byte_of(kBeforeAccess, is_early) | byte_of(kBeforeStore, operation.is_scalar) |
              byte_of(kBeforeScalar, lanes_store),
          byte_of(kBeforeOrder, is_ordered) | byte_of(kCountedOrder, is_ordered) |
              byte_of(kBeforeAccess, spaces != 0) | byte_of(kBeforeStore, lanes_store) |
              byte_of(kBeforeScalar, operation.is_scalar)};
}

// A kernel's first block reads its arguments, which nothing writes.
std::vector<Roles> find_roles(const Function& function, const ir::Semantics& semantics) {
  std::vector<Roles> roles(function.instructions.size());
  RegisterSet pointers =
      function.blocks[0].predecessors.empty() ? semantics.constant_pointers : RegisterSet();
  for (Index i = 0; i < roles.size(); ++i) {
    const ir::Statement& statement = semantics.statements[i];
    const Operation& operation = *statement.operation;
    const bool is_first = i < function.blocks[0].end;
    const auto is_pointer = [&](ir::Input input) {
      return input.is_register() && pointers.contains(input.value());
    };
    const bool reads_arguments =
        is_first && operation.takes_pointer && operation.writes == 0 &&
        std::ranges::all_of(semantics.inputs_of(statement).first(2), is_pointer);
    if ((operation.reads | operation.writes) != 0 && !reads_arguments)
      roles[i] = roles_of(operation);
    if (operation.kind != Operation::Kind::kOpaque)
      roles[i].starts &= kEachReason * function.instructions[i].result_signals;
    if (!is_first) continue;
    for (const Register id : semantics.results_of(statement)) pointers.erase(id);
    if (operation.kind == Operation::Kind::kOpaque) pointers = {};
  }
  return roles;
}

struct UnderWay {
  Reasons reasons = 0;

  bool absorb(UnderWay other) { return std::exchange(reasons, reasons | other.reasons) != reasons; }
  void resume(UnderWay /*at_call*/) {}
};

// For each instruction, what may be told behind it before its counter is waited for in full.
std::vector<Reasons> find_observed(const Function& function, std::span<const Roles> roles) {
  std::vector<Reasons> behind(function.instructions.size());
  std::vector<Reasons> at_starts(function.blocks.size());
  std::vector<BlockIndex> open(function.blocks.size());
  std::iota(open.begin(), open.end(), 0);
  while (!open.empty()) {
    const BlockIndex index = open.back();
    open.pop_back();
    const Block& block = function.blocks[index];
    Reasons observed = 0;
    for (const BlockIndex next : block.successors) observed |= at_starts[next];
    for (Index i = block.end; i-- > block.first;) {
      behind[i] = observed;
      observed =
          (observed & ~(kEachReason * drained_by(function.instructions[i]))) | roles[i].observes;
    }
    if (std::exchange(at_starts[index], observed) != observed)
      open.insert(open.end(), block.predecessors.begin(), block.predecessors.end());
  }
  return behind;
}

}  // namespace

Ordering::Ordering(const Function& function, const ir::Semantics& semantics) {
  const auto is_wait = [](const ir::Statement& statement) {
    return statement.operation->kind == Operation::Kind::kWait;
  };
  if (semantics.threads_part || std::ranges::none_of(semantics.statements, is_wait)) return;
  const std::vector<Roles> roles = find_roles(function, semantics);
  const std::vector<Reasons> observed = find_observed(function, roles);
  waits_.resize(function.instructions.size());
  const auto step = [&](Index index, UnderWay& state) {
    state.reasons = (state.reasons & ~(kEachReason * drained_by(function.instructions[index]))) |
                    roles[index].starts;
  };
  const auto visit = [&](Index index, UnderWay state) {
    if (!is_wait(semantics.statements[index])) return;
    const Instruction& instruction = function.instructions[index];
    const std::uint8_t drained = drained_by(instruction);
    const std::uint8_t partial = instruction.waits.counters() & ~drained;
    // Scalar loads finish in any order, so only a full wait says anything of them.
    const Reasons reasons =
        state.reasons & observed[index] &
        (kEachReason * drained |
         (kEachReason * partial & ~byte_of(kBeforeOrder, true) & ~byte_of(kBeforeStore, true)));
    waits_[index] = {
        counters_in(reasons),
        counters_in(reasons & (byte_of(kBeforeAccess, true) | byte_of(kBeforeScalar, true))),
        counters_in(reasons & byte_of(kBeforeStore, true))};
    all_awaited_ |= waits_[index].counters;
    counted_ |= waits_[index].counters & partial;
  };
  for_each_state(function, UnderWay{function.is_entry ? 0 : ~Reasons{0}}, step, visit);
}

Claim Ordering::claim_of(const Instruction& instruction, const Operation& operation) const {
  const std::uint8_t signals = instruction.result_signals & all_awaited_;
  return {operation.reads | counters(signals),
          operation.writes | (operation.writes != 0 ? counters(signals & counted_) : 0)};
}

Claim Ordering::claim_of_wait(Index index, std::uint8_t mask) const {
  if (mask == 0) return {};
  return {kOrder | ((mask & waits_[index].before_stores) != 0 ? kGlobal : 0),
          counters(mask) | ((mask & waits_[index].before_accesses) != 0 ? kGlobal | kShared : 0)};
}

}  // namespace unkern::analysis
