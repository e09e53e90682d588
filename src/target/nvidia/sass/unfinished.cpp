#include "target/nvidia/sass/unfinished.h"

#include "analysis/forward.h"
#include "target/nvidia/sass/lifter.h"

namespace unkern::sass {
namespace {

// Besides the spaces of loads.
constexpr std::uint8_t kFence = 1 << 4;
constexpr std::uint8_t kItself = 1 << 5;  // a fence that has no scoreboard to be waited on

/// A byte for each scoreboard.
struct Outstanding {
  std::uint64_t bytes = 0;

  bool absorb(Outstanding other) { return std::exchange(bytes, bytes | other.bytes) != bytes; }
  void resume(Outstanding /*at_call*/) {}

  void wait(const ir::Waits& waits) {
    for (unsigned rest = waits.counters(); rest != 0; rest &= rest - 1) {
      const unsigned scoreboard = std::countr_zero(rest);
      if (waits.limit(scoreboard) == 0) bytes &= ~(std::uint64_t{0xff} << 8 * scoreboard);
    }
  }
  void add(unsigned signals, std::uint64_t what) {
    for (; signals != 0; signals &= signals - 1) bytes |= what << 8 * std::countr_zero(signals);
  }
  std::uint8_t all() const {
    std::uint64_t sum = bytes | bytes >> 32;
    sum |= sum >> 16;
    return sum | sum >> 8;
  }
};

// The read scoreboard of one that has registers may be there for them alone.
unsigned signals_of_fence(const ir::Instruction& instruction) {
  const auto is_result = [](const Lifter::Kind::Operand& operand) {
    return operand.use.written != 0;
  };
  if (instruction.access_count == 0) return instruction.result_signals | instruction.source_signals;
  return std::ranges::any_of(Lifter::kind_of(instruction).operands, is_result)
             ? 0
             : instruction.result_signals;
}

}  // namespace

void find_unfinished(const ir::Function& function, ir::Semantics& semantics) {
  const auto is_fence = [&](ir::Index index) {
    return semantics.statements[index].operation->writes == ir::resources::kEverything;
  };
  bool has_any = false;
  for (ir::Index i = 0; i < function.instructions.size(); ++i) {
    if (!is_fence(i)) continue;
    const ir::Instruction& instruction = function.instructions[i];
    const bool signals = signals_of_fence(instruction) != 0;
    semantics.statements[i].unfinished = signals ? 0 : kItself;
    has_any |= signals || instruction.is_fence;
  }
  if (!has_any) return;

  const auto step = [&](ir::Index index, Outstanding& state) {
    const ir::Instruction& instruction = function.instructions[index];
    const ir::Operation& operation = *semantics.statements[index].operation;
    state.wait(instruction.waits);
    if (is_fence(index)) return state.add(signals_of_fence(instruction), kFence);
    if (!operation.results.empty())
      state.add(instruction.result_signals,
                (operation.reads | operation.writes) & ir::resources::kMemory);
  };
  // Loads count only where the scheduler would wait for them too.
  analysis::for_each_state(function, Outstanding(), step, [&](ir::Index index, Outstanding state) {
    const ir::Instruction& instruction = function.instructions[index];
    ir::Statement& statement = semantics.statements[index];
    if (((statement.operation->reads | statement.operation->writes) & ir::resources::kMemory) == 0)
      return;
    state.wait(instruction.waits);
    statement.unfinished |= state.all() & (is_fence(index) && instruction.is_fence ? 0xff : kFence);
  });
}

}  // namespace unkern::sass
