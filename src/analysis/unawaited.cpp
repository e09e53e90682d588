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

std::uint8_t queue_of(const Step& step, const Access& access) {
  return access.writes ? step.queue : step.source_queue;
}

/// A late access that nothing has waited for.
struct Pending {
  StepIndex producer;
  Access access;
  Guard guard;  // of the producer, for as long as its predicate stays as it was
  std::uint8_t queue;
  std::uint8_t counters;  // a wait on any of these will do
  bool passes_open;
  std::array<std::uint8_t, Waits::kCounters> behind{};  // later signals of each, from its queue

  bool is_ended_by(const Waits& waits) const {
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
  WaitChecker(const Program& program, const Graph& graph, Leaning leaning)
      : program_(program),
        graph_(graph),
        leaning_(leaning),
        starts_(graph.blocks.size()),
        at_calls_(graph.blocks.size()),
        found_(graph.blocks.size()) {}

  std::vector<Unawaited> run() && {
    for (BlockIndex index = 0; index < graph_.blocks.size(); ++index) {
      if (graph_.blocks[index].is_reached || leaning_ == Leaning::kWary)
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
    const Block& block = graph_.blocks[index];
    const Step& last = program_.steps[block.end - 1];
    const Function& function = graph_.functions[block.function];
    findings_ = &found_[index];
    findings_->clear();
    state_ = starts_[index];
    summarise();
    for (StepIndex i = block.first; i < block.end; ++i) take(i);
    if (block.leaves || (last.flow == Flow::kReturn && function.has_other_callers &&
                         (function.inner_calls.empty() || leaning_ == Leaning::kWary)))
      meet_the_unknown(block.end - 1);

    if (block.callee != kNowhere) {
      bool has_grown = false;
      for (const Pending& pending : state_) has_grown |= absorb(at_calls_[index], pending);
      const Function& callee = graph_.functions[block.callee];
      if (has_grown) open_.insert(callee.returns.begin(), callee.returns.end());
    }
    for_each_next(program_, graph_, block, [&](BlockIndex next) {
      const bool returns = last.flow == Flow::kReturn && next != 0 &&
                           graph_.blocks[next - 1].callee == block.function;
      for (Pending pending : state_) {
        if (returns && !comes_back(pending, next - 1)) continue;
        if (!can_take(pending, last, next != index + 1 || !last.is_conditional, block)) continue;
        if (absorb(starts_[next], pending)) open_.insert(next);
      }
    });
  }

  // What one caller left pending does not come back to another.
  bool comes_back(const Pending& pending, BlockIndex call) const {
    const auto is_alike = [&](const Pending& own) { return own.access.meets(pending.access); };
    return graph_.blocks[graph_.block_of(pending.producer)].function !=
               graph_.blocks[call].function ||
           std::ranges::any_of(at_calls_[call], is_alike);
  }

  // No thread that ran the producer goes this way, if the two have opposite guards.
  bool can_take(const Pending& pending, const Step& last, bool is_taken, const Block& block) const {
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

  void wait(const Waits& waits) {
    if (std::erase_if(state_, [&](const Pending& pending) { return pending.is_ended_by(waits); }) !=
        0)
      summarise();
  }

  void take(StepIndex index) {
    const Step& step = program_.steps[index];
    if (step.waits.counters() != 0) wait(step.waits);
    if (step.drains_sources && !step.is_conditional && leaning_ == Leaning::kTrusting)
      std::erase_if(state_, [&](const Pending& pending) {
        return !pending.access.writes && pending.queue == step.source_queue;
      });
    if (step.is_open) {
      for (Pending& pending : state_) pending.passes_open = true;
    }
    if (step.is_unknown || (step.is_fence && step.is_open)) meet_the_unknown(index);

    const auto accesses = program_.accesses_of(step);
    for (const Access& access : accesses) {
      if (results_.meets(access.first, access.count) ||
          (access.writes && sources_.meets(access.first, access.count)))
        look_for_clashes(index, access);
    }
    if (step.queue != 0 && (step.result_signals | step.source_signals) != 0) count_signals(step);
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

  void meet_the_unknown(StepIndex index) {
    while (leaning_ == Leaning::kWary && !state_.empty()) {
      const Pending pending = state_.back();
      state_.pop_back();
      if (pending.producer != index) report(pending, index, pending.access);
    }
    state_.clear();
    summarise();
  }

  void look_for_clashes(StepIndex index, const Access& access) {
    const Step& step = program_.steps[index];
    const auto clashes = [&](const Pending& pending) {
      if (access.slot == kAssumed || !pending.access.meets(access) ||
          (!access.writes && !pending.access.writes))
        return false;
      if (leaning_ == Leaning::kWary) return true;
      const bool is_in_order =
          access.writes && pending.queue != 0 && queue_of(step, pending.access) == pending.queue;
      return !is_in_order && !pending.guard.excludes(step.guard);
    };
    for (auto found = state_.begin();
         (found = std::ranges::find_if(state_, clashes)) != state_.end();) {
      const Pending pending = *found;
      state_.erase(found);
      report(pending, index, access);
    }
  }

  void report(const Pending& pending, StepIndex consumer, const Access& access) {
    // The producer's own signal comes soonest.
    const Step& producer = program_.steps[pending.producer];
    unsigned counters = pending.counters;
    for (const unsigned own : {producer.source_signals, producer.result_signals}) {
      if ((counters & own) != 0) counters &= own;
    }
    const auto counter =
        static_cast<std::uint8_t>(std::countr_zero(counters | 1U << Waits::kCounters));
    const std::uint8_t limit =
        counters == 0 || program_.machine->shares_signals ? 0 : pending.behind[counter];
    findings_->push_back({pending.producer, consumer, std::max(pending.access.first, access.first),
                          pending.access.writes, access.writes, pending.passes_open, counter,
                          limit});
    // A scheduler may choose another way to wait, so it is told of each.
    if (counters == 0 || (leaning_ == Leaning::kWary && !producer.is_open)) return;
    Waits waits;
    waits.add(counter, limit);
    wait(waits);
  }

  void count_signals(const Step& step) {
    for (Pending& pending : state_) {
      if (pending.queue == 0) continue;
      const bool shares = program_.machine->shares_signals;
      const bool is_in_order = !shares || pending.queue == queue_of(step, pending.access);
      const Step& producer = program_.steps[pending.producer];
      if (!is_in_order || (leaning_ == Leaning::kWary &&
                           (producer.is_open || producer.operation != step.operation)))
        continue;
      const unsigned signals =
          step.result_signals | (pending.access.writes ? 0 : step.source_signals);
      for_each_counter(signals & pending.counters, [&](unsigned i) {
        pending.behind[i] += pending.behind[i] < kMostBehind ? 1 : 0;
      });
      if (shares) pending.counters |= signals;
    }
  }

  void add(StepIndex index, const Access& access) {
    const Step& step = program_.steps[index];
    Pending pending{index, access, step.guard, queue_of(step, access), 0, step.is_open};
    const auto keep = [&](unsigned counters) {
      pending.counters = counters;
      if ((access.writes ? results_ : sources_).contains(access.first)) {
        absorb(state_, pending);
      } else {
        state_.push_back(pending);
      }
      note(pending);
    };
    const unsigned own = access.writes ? step.result_signals : step.source_signals;
    if (program_.machine->shares_signals) return keep(own | step.result_signals);
    for_each_counter(own, [&](unsigned i) { keep(1U << i); });
  }

  const Program& program_;
  const Graph& graph_;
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

std::vector<Unawaited> find_unawaited(const Program& program, const Graph& graph, Leaning leaning) {
  return WaitChecker(program, graph, leaning).run();
}

}  // namespace unkern::analysis
