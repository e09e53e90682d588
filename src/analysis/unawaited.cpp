#include "analysis/unawaited.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace unkern::analysis {
namespace {

constexpr unsigned kMostBehind = 63;

template <typename Visitor>
void for_each_counter(unsigned counters, Visitor visit) {
  for (; counters != 0; counters &= counters - 1)
    visit(static_cast<unsigned>(std::countr_zero(counters)));
}

std::uint8_t queue_of(const Instruction& instruction, const Access& access) {
  return access.writes ? instruction.queue : instruction.source_queue;
}

/// A late access that nothing has waited for.
struct Pending {
  Index producer;
  Access access;
  Guard guard;  // of the producer, for as long as its predicate stays as it was
  std::uint8_t queue;
  std::uint8_t counters;  // a wait on any of these will do
  bool passes_open;
  std::array<std::uint8_t, ir::kCounters> behind{};  // later signals of each, from its queue

  bool is_ended_by(const ir::Waits& waits) const {
    bool is_ended = false;
    for_each_counter(counters & waits.counters(),
                     [&](unsigned i) { is_ended |= behind[i] >= waits.limit(i); });
    return is_ended;
  }

  /// Whether the other adds nothing: it touches no more, and whatever ends this one ends it too.
  bool outlasts(const Pending& other) const {
    if (access.first != other.access.first || access.count < other.access.count ||
        access.writes != other.access.writes || queue != other.queue ||
        (counters & ~other.counters) != 0 || passes_open < other.passes_open ||
        (guard != other.guard && guard != Guard{}))
      return false;
    // One that nothing can end yet needs a signal of its own.
    if (counters == 0 && queue == 0 && producer != other.producer) return false;
    bool is_behind = false;
    for_each_counter(counters, [&](unsigned i) { is_behind |= behind[i] > other.behind[i]; });
    return !is_behind;
  }
};

using State = std::vector<Pending>;

bool absorb(State& state, const Pending& pending) {
  if (std::ranges::any_of(state, [&](const Pending& own) { return own.outlasts(pending); }))
    return false;
  std::erase_if(state, [&](const Pending& own) { return pending.outlasts(own); });
  state.push_back(pending);
  return true;
}

class WaitChecker {
 public:
  WaitChecker(const Function& function, Leaning leaning)
      : function_(function),
        leaning_(leaning),
        starts_(function.blocks.size()),
        at_calls_(function.blocks.size()),
        found_(function.blocks.size()) {}

  std::vector<Unawaited> run() && {
    for (BlockIndex index = 0; index < function_.blocks.size(); ++index) {
      if (function_.blocks[index].is_reached || leaning_ == Leaning::kWary)
        open_.insert(open_.end(), index);
    }
    // In rounds, so that a loop is not gone through again for each of its branches.
    for (BlockIndex index = 0; !open_.empty(); ++index) {
      const auto next = open_.lower_bound(index);
      index = open_.extract(next != open_.end() ? next : open_.begin()).value();
      visit(index);
    }
    std::vector<Unawaited> all;
    for (const std::vector<Unawaited>& some : found_)
      all.insert(all.end(), some.begin(), some.end());
    return all;
  }

 private:
  void visit(BlockIndex index) {
    const Block& block = function_.blocks[index];
    const Instruction& last = function_.last_of(block);
    const Subroutine& subroutine = function_.subroutines[block.subroutine];
    findings_ = &found_[index];
    findings_->clear();
    state_ = starts_[index];
    summarise();
    for (Index i = block.first; i < block.end; ++i) take(i);
    if (block.leaves || (last.flow == Flow::kReturn && subroutine.has_other_callers &&
                         (subroutine.inner_calls.empty() || leaning_ == Leaning::kWary)))
      meet_the_unknown(block.end - 1);

    if (block.callee != kNowhere) {
      bool has_grown = false;
      for (const Pending& pending : state_) has_grown |= absorb(at_calls_[index], pending);
      const Subroutine& callee = function_.subroutines[block.callee];
      if (has_grown) open_.insert(callee.returns.begin(), callee.returns.end());
    }
    for_each_next(function_, block, [&](BlockIndex next) {
      const bool returns = last.flow == Flow::kReturn && next != 0 &&
                           function_.blocks[next - 1].callee == block.subroutine;
      bool has_grown = false;
      for (const Pending& pending : state_) {
        if (returns && !comes_back(pending, next - 1)) continue;
        if (!can_take(pending, last, next != index + 1 || !last.is_conditional, block)) continue;
        has_grown |= absorb(starts_[next], pending);
      }
      if (has_grown) open_.insert(next);
    });
  }

  // What one caller left pending does not come back to another.
  bool comes_back(const Pending& pending, BlockIndex call) const {
    const auto is_alike = [&](const Pending& own) { return own.access.meets(pending.access); };
    return function_.blocks[function_.block_of(pending.producer)].subroutine !=
               function_.blocks[call].subroutine ||
           std::ranges::any_of(at_calls_[call], is_alike);
  }

  // No thread that ran the producer goes this way, if the two have opposite guards.
  bool can_take(const Pending& pending, const Instruction& last, bool is_taken,
                const Block& block) const {
    if (leaning_ == Leaning::kWary || last.flow == Flow::kNext || pending.guard == Guard{})
      return true;
    if (is_taken) return !pending.guard.excludes(last.guard);
    return pending.guard != last.guard || last.target == block.end || last.access_count > 1;
  }

  void summarise() {
    results_ = sources_ = guards_ = {};
    for (const Pending& pending : state_) note(pending);
  }

  void note(const Pending& pending) {
    (pending.access.writes ? results_ : sources_)
        .insert(pending.access.first, pending.access.count);
    if (pending.guard != Guard{}) guards_.insert(pending.guard.predicate);
  }

  void wait(const ir::Waits& waits) {
    if (std::erase_if(state_, [&](const Pending& pending) { return pending.is_ended_by(waits); }) !=
        0)
      summarise();
  }

  void take(Index index) {
    const Instruction& instruction = function_.instructions[index];
    if (instruction.waits.counters() != 0) wait(instruction.waits);
    if (instruction.drains_sources && !instruction.is_conditional && leaning_ == Leaning::kTrusting)
      std::erase_if(state_, [&](const Pending& pending) {
        return !pending.access.writes && pending.queue == instruction.source_queue;
      });
    if (instruction.is_open) {
      for (Pending& pending : state_) pending.passes_open = true;
    }
    if (instruction.is_unknown || (instruction.is_fence && instruction.is_open))
      meet_the_unknown(index);

    const auto accesses = function_.accesses_of(instruction);
    for (const Access& access : accesses) {
      if (results_.meets(access.first, access.count) ||
          (access.writes && sources_.meets(access.first, access.count)))
        look_for_clashes(index, access);
    }
    if (instruction.queue != 0 && (instruction.result_signals | instruction.source_signals) != 0)
      count_signals(instruction);
    for (const Access& access : accesses) {
      if (access.is_late) add(index, access);
    }
    for (const Access& access : accesses) {
      if (!access.writes || !guards_.meets(access.first, access.count)) continue;
      for (Pending& pending : state_) {
        if (access.meets({pending.guard.predicate})) pending.guard = {};
      }
    }
  }

  void meet_the_unknown(Index index) {
    while (leaning_ == Leaning::kWary && !state_.empty()) {
      const Pending pending = state_.back();
      state_.pop_back();
      if (pending.producer != index) report(pending, index, pending.access);
    }
    state_.clear();
    summarise();
  }

  void look_for_clashes(Index index, const Access& access) {
    const Instruction& instruction = function_.instructions[index];
    const auto clashes = [&](const Pending& pending) {
      if (access.slot == ir::kAssumed || !pending.access.meets(access) ||
          (!access.writes && !pending.access.writes))
        return false;
      if (leaning_ == Leaning::kWary) return true;
      const bool is_in_order = access.writes && pending.queue != 0 &&
                               queue_of(instruction, pending.access) == pending.queue;
      return !is_in_order && !pending.guard.excludes(instruction.guard);
    };
    for (auto found = state_.begin();
         (found = std::ranges::find_if(state_, clashes)) != state_.end();) {
      const Pending pending = *found;
      state_.erase(found);
      report(pending, index, access);
    }
  }

  void report(const Pending& pending, Index consumer, const Access& access) {
    // The producer's own signal comes soonest.
    const Instruction& producer = function_.instructions[pending.producer];
    unsigned counters = pending.counters;
    for (const unsigned own : {producer.source_signals, producer.result_signals}) {
      if ((counters & own) != 0) counters &= own;
    }
    const auto counter =
        static_cast<std::uint8_t>(std::countr_zero(counters | 1U << ir::kCounters));
    const std::uint8_t limit =
        counters == 0 || function_.machine->shares_signals ? 0 : pending.behind[counter];
    findings_->push_back({pending.producer, consumer, std::max(pending.access.first, access.first),
                          pending.access.writes, access.writes, pending.passes_open, counter,
                          limit});
    // A scheduler may choose another way to wait, so it is told of each.
    if (counters == 0 || (leaning_ == Leaning::kWary && !producer.is_open)) return;
    ir::Waits waits;
    waits.add(counter, limit);
    wait(waits);
  }

  void count_signals(const Instruction& instruction) {
    for (Pending& pending : state_) {
      if (pending.queue == 0) continue;
      const bool shares = function_.machine->shares_signals;
      const bool is_in_order = !shares || pending.queue == queue_of(instruction, pending.access);
      const Instruction& producer = function_.instructions[pending.producer];
      if (!is_in_order ||
          (leaning_ == Leaning::kWary &&
           (producer.is_open || producer.opcode->timing != instruction.opcode->timing)))
        continue;
      const unsigned signals =
          instruction.result_signals | (pending.access.writes ? 0 : instruction.source_signals);
      for_each_counter(signals & pending.counters, [&](unsigned i) {
        pending.behind[i] += pending.behind[i] < kMostBehind ? 1 : 0;
      });
      if (shares) pending.counters |= signals;
    }
  }

  void add(Index index, const Access& access) {
    const Instruction& instruction = function_.instructions[index];
    Pending pending{
        index, access, instruction.guard, queue_of(instruction, access), 0, instruction.is_open};
    const auto keep = [&](unsigned counters) {
      pending.counters = counters;
      if ((access.writes ? results_ : sources_).contains(access.first)) {
        absorb(state_, pending);
      } else {
        state_.push_back(pending);
      }
      note(pending);
    };
    const unsigned own = access.writes ? instruction.result_signals : instruction.source_signals;
    if (access.slot == ir::kEarly) return keep(own | instruction.source_signals);
    if (function_.machine->shares_signals) return keep(own | instruction.result_signals);
    for_each_counter(own, [&](unsigned i) { keep(1U << i); });
  }

  const Function& function_;
  Leaning leaning_;
  std::vector<State> starts_;
  std::vector<State> at_calls_;
  std::vector<std::vector<Unawaited>> found_;  // in each block, when it was last visited
  std::set<BlockIndex> open_;

  // Of the block that is being visited. The sets may hold more than the state does.
  std::vector<Unawaited>* findings_ = nullptr;
  State state_;
  RegisterSet results_;
  RegisterSet sources_;
  RegisterSet guards_;
};

}  // namespace

std::vector<Unawaited> find_unawaited(const Function& function, Leaning leaning) {
  return WaitChecker(function, leaning).run();
}

ir::Finding describe(const Function& function, const Unawaited& found, const ir::Namer& name,
                     std::string_view fix) {
  return {
      found.consumer, found.producer, found.is_result ? "result-not-awaited" : "source-overwritten",
      concat(function.machine->name_of(found.id),
             found.is_overwritten ? " is written before " : " is read before ",
             name(found.producer), found.is_result ? " has written it; " : " has read it; ", fix)};
}

}  // namespace unkern::analysis
