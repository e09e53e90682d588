#include "target/nvidia/sass/schedule.h"

#include <numeric>

#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/hazards.h"
#include "target/nvidia/sass/kepler_control.h"

namespace unkern::sass {
namespace {

using analysis::Access;
using analysis::Encounter;
using analysis::Step;
using analysis::StepIndex;

constexpr unsigned kLongestStallWithoutYield = 11;
// For a matrix product that no compiled code has shown. The slowest that it has takes less.
constexpr unsigned kLongestProduct = 44;
constexpr unsigned kAllBarriers = (1U << Control::kBarriers) - 1;

class Scheduler {
 public:
  Scheduler(Effects& effects, const Code& code, const Surroundings& surroundings,
            std::span<Word> words, std::span<const std::size_t> open)
      : effects_(effects),
        latencies_(effects.latencies()),
        code_(code),
        words_(words),
        open_(open),
        program_(effects.read(code, surroundings, open)),
        graph_(program_) {}

  std::vector<Unsafe> run() && {
    if (code_.layout.scheduling == Scheduling::kByte) {
      kepler::schedule_cautiously(effects_.table(), program_, graph_, words_);
      return {};
    }
    for (std::size_t index = 0; index < words_.size(); ++index) distrust_pause(index);
    for (const std::size_t index : open_) start(index);
    let_barriers_take_hold();
    choose_barriers();
    for (const std::size_t index : open_) keep_order(index);
    while (add_waits()) {
    }
    for (StepIndex i = 0; i < words_.size(); ++i) {
      if (is_awaited_at_once(program_, i) &&
          (program_.steps[i].is_open || is_changed_[i] || is_changed_[i + 1]))
        stall_at_least(i, kBarrierLatency);
    }
    add_stalls();
    for (const StaleReuse& stale : find_stale_reuse(effects_, code_, program_, graph_)) {
      if (has_open(stale.keeper, stale.reader + 1))
        words_[stale.keeper] &= ~reuse_bit(effects_.generation(), stale.access.slot);
    }
    for (const std::size_t index : open_) {
      const isa::Form* form = kind_of(index).form;
      if (form != nullptr && (effects_.rules().objection(words_[index], form->traits) != nullptr ||
                              !isa::decode(effects_.table(), words_[index])))
        unsafe_.push_back({index, "the control code that it would get is not legal for it"});
    }
    return std::move(unsafe_);
  }

 private:
  /// A distance that must be kept. `elsewhere` are the cycles in the blocks between the two.
  struct Need {
    StepIndex producer;
    StepIndex consumer;
    bool is_forward;
    unsigned cycles;
    unsigned elsewhere;
  };

  const Effects::Kind& kind_of(std::size_t index) const { return effects_.kind_of(words_[index]); }
  bool is_raw(std::size_t index) const { return kind_of(index).form == nullptr; }
  bool has_open(std::size_t first, std::size_t end) const {
    return std::ranges::lower_bound(open_, first) != std::ranges::lower_bound(open_, end);
  }

  // How long a stall of 0 takes is not known, so it is not counted on.
  void distrust_pause(std::size_t index) {
    if (code_.layout.is_wide() && Control::of(words_[index]).stall == 0)
      program_.steps[index].cycles = 1;
  }

  template <typename Change>
  void change(std::size_t index, Change apply) {
    const Control old = Control::of(words_[index]);
    Control control = old;
    apply(control);
    if (control.stall != old.stall) control.yield |= control.stall > kLongestStallWithoutYield;
    if (control.yield && !old.yield) words_[index] &= ~effects_.generation().reuse_bits;
    words_[index] = isa::blend(words_[index], kControlBits, control.bits());
    effects_.take_control(words_[index], program_.steps[index]);
    distrust_pause(index);
    is_changed_[index] = true;
  }

  void stall_at_least(std::size_t index, unsigned cycles) {
    if (program_.steps[index].cycles < cycles)
      change(index, [&](Control& control) { control.stall = cycles; });
  }

  // From sm_100, where a chip has few units for doubles, the compiler puts long NOPs behind each.
  bool pauses_doubles(std::size_t index) const {
    constexpr std::size_t kMostNops = 4;
    const auto is_nop = [&](std::size_t i) {
      return i < words_.size() && kind_of(i).mnemonic == "NOP";
    };
    if (!has_pauses_ || (!is_nop(index) && !is_nop(index + 1))) return false;
    std::size_t first = index;
    while (first != 0 && index - first < kMostNops && is_nop(first)) --first;
    return kind_of(first).has_late_results;
  }

  // From Volta on, the bits of `.reuse` mean something else in an instruction that yields, and must
  // not come to mean `.reuse`.
  bool has_hints(std::size_t index) const {
    Word bits = code_.layout.is_wide() ? words_[index] & effects_.generation().reuse_bits : 0;
    for (const Access& access : program_.accesses_of(program_.steps[index])) {
      if (!Control::of(words_[index]).yield) bits &= ~reuse_bit(effects_.generation(), access.slot);
    }
    return bits != 0;
  }

  void start(std::size_t index) {
    const unsigned least = latencies_.operation(program_.steps[index].operation).stall;
    const unsigned stall = least == 0 || program_.steps[index].is_fence || pauses_doubles(index)
                               ? kLongestStall
                               : least;
    const bool yields = stall > kLongestStallWithoutYield || has_hints(index);
    change(index, [&](Control& control) { control = {.stall = stall, .yield = yields}; });
    // Before Volta, a stall of 0 issues an instruction together with the next.
    if (index != 0 && !is_raw(index - 1)) stall_at_least(index - 1, 1);
  }

  // BAR and DEPBAR take some cycles to block, in which the compiler puts only what is unrelated.
  void let_barriers_take_hold() {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      if (kind_of(i).has("blocks-late") && has_open(i, i + kLongestStall))
        stall_at_least(i, kLongestStall);
    }
  }

  // In the order of the code, each step gets one that is idle there, or else shares the newest.
  // Barriers are counters, so sharing only makes a wait longer. DEPBAR counts on its own.
  void choose_barriers() {
    for (StepIndex i = 0; i < words_.size(); ++i) {
      for (unsigned barrier = 0; barrier < Control::kBarriers; ++barrier) {
        const bool is_named = (Control::of(words_[i]).wait_mask >> barrier & 1) == 0 &&
                              (program_.steps[i].waits.counters() >> barrier & 1) != 0;
        if (is_named && (counted_ | 1U << barrier) != kAllBarriers) counted_ |= 1U << barrier;
      }
    }
    std::array<analysis::RegisterSet, Control::kBarriers> guarded{};
    unsigned busy = 0;
    std::uint8_t newest = std::countr_one(counted_);
    for (StepIndex i = 0; i < words_.size(); ++i) {
      const Step& step = program_.steps[i];
      const auto accesses = program_.accesses_of(step);
      for (unsigned barrier = 0; barrier < Control::kBarriers; ++barrier) {
        const auto touches = [&](const Access& access) {
          return guarded[barrier].meets(access.first, access.count);
        };
        if ((busy >> barrier & 1) == 0 ||
            (step.waits.limit(barrier) != 0 && std::ranges::none_of(accesses, touches)))
          continue;
        busy &= ~(1U << barrier);
        guarded[barrier] = {};
      }
      busy |= step.result_signals | step.source_signals;
      const unsigned idle = kAllBarriers & ~busy & ~counted_;
      spare_[i] = idle != 0 ? std::countr_zero(idle) : newest;
      for (const Access& access : accesses) {
        if (!step.is_open || !access.is_late || !access.writes) continue;
        busy |= 1U << (newest = spare_[i]);
        guarded[newest].insert(access.first, access.count);
      }
    }
  }

  void signal(std::size_t index, bool for_result, unsigned barrier) {
    change(index, [&](Control& control) {
      (for_result ? control.write_barrier : control.read_barrier) = barrier;
    });
  }

  // What registers do not show. A caller, too, may have left anything pending.
  void keep_order(std::size_t index) {
    const Effects::Kind& kind = kind_of(index);
    const Step& step = program_.steps[index];
    const auto accesses = program_.accesses_of(step);
    const bool has_result = std::ranges::any_of(accesses, &Access::writes);
    if (has_result && kind.has_late_results) signal(index, true, spare_[index]);
    if (step.is_fence || step.is_unknown)
      change(index, [&](Control& control) { control.wait_mask = kAllBarriers & ~counted_; });
    if (kind.form == nullptr) return;

    const bool can_signal_end = effects_.rules().signals_write(kind.form->traits);
    if (kind.has("commits")) return signal(index, can_signal_end, barrier_for_groups());
    const bool for_result = can_signal_end && (has_result || accesses.empty());
    if (!step.is_fence || (!for_result && !effects_.rules().signals_read(kind.form->traits)))
      return;
    signal(index, for_result, spare_[index]);
    if (index + 1 != words_.size()) wait(index + 1, spare_[index], index);
  }

  // These end a group of copies, and DEPBAR.LE waits for all but so many groups. The compiler
  // counts them on barrier 0.
  unsigned barrier_for_groups() const { return counted_ != 0 ? std::countr_zero(counted_) : 0; }

  bool wait(std::size_t index, unsigned barrier, std::size_t producer) {
    if (is_raw(index) && !program_.steps[index].is_open) {
      unsafe_.push_back({producer, "a raw word after it cannot be made to wait"});
      return false;
    }
    if ((Control::of(words_[index]).wait_mask >> barrier & 1) != 0) return false;
    change(index, [&](Control& control) { control.wait_mask |= 1U << barrier; });
    return true;
  }

  // Returns whether anything has changed.
  bool add_waits() {
    const auto is_between_others = [&](const analysis::Unawaited& found) {
      return !program_.steps[found.producer].is_open && !program_.steps[found.consumer].is_open;
    };
    std::vector<analysis::Unawaited> all =
        find_unawaited(program_, graph_, analysis::Leaning::kWary);
    std::erase_if(all, is_between_others);
    // An open line may have had a wait that those around it relied on.
    if (all.empty() && open_.size() != words_.size())
      all = find_unawaited(program_, graph_, analysis::Leaning::kTrusting);

    bool has_changed = false;
    for (const analysis::Unawaited& found : all) {
      const Step& producer = program_.steps[found.producer];
      if (!found.passes_open) continue;
      if (found.counter < Control::kBarriers && !producer.is_open) {
        has_changed |= wait(found.consumer, found.counter, found.producer);
        continue;
      }
      if (producer.result_signals == 0 && (found.is_result || producer.source_signals == 0)) {
        signal(found.producer, found.is_result, spare_[found.producer]);
        has_changed = true;
      }
      const unsigned own = found.is_result || producer.source_signals == 0
                               ? producer.result_signals
                               : producer.source_signals;
      has_changed |= wait(found.consumer, std::countr_zero(own), found.producer);
    }
    return has_changed && unsafe_.empty();
  }

  unsigned longest_after(StepIndex index) const {
    const unsigned reach = latencies_.operation(program_.steps[index].operation).result_reach;
    if (!kind_of(index).has("matrix")) return std::max(reach, kLongestStall);
    return reach > kLongestStall ? reach : kLongestProduct;
  }

  unsigned cycles_wanted(const Encounter& encounter) const {
    const Step& producer = program_.steps[encounter.producer];
    if (encounter.later == nullptr)
      return encounter.earlier->writes && producer.is_open ? longest_after(encounter.producer) : 0;
    const auto known = latencies_.find(latencies_.ends_of(program_, encounter));
    if (encounter.earlier->writes && !encounter.later->writes)
      return known ? known->least : longest_after(encounter.producer);
    // Other pairs are seldom close because they must not be. None is worse than a result's reader.
    const Latencies::Operation& own = latencies_.operation(producer.operation);
    const unsigned worst = encounter.earlier->writes ? longest_after(encounter.producer)
                           : own.stall == 0          ? kLongestStall
                                                     : own.source_reach;
    return known ? std::min<unsigned>(known->least, worst) : worst;
  }

  // The steps from the producer to the consumer, but for those of blocks between them.
  std::vector<StepIndex> steps_between(const Need& need) const {
    std::vector<StepIndex> steps;
    const auto add = [&](StepIndex first, StepIndex end) {
      for (StepIndex i = first; i < end; ++i) steps.push_back(i);
    };
    if (need.is_forward) {
      add(need.producer, need.consumer);
    } else {
      add(need.producer, graph_.blocks[graph_.block_of(need.producer)].end);
      if (need.consumer < words_.size())
        add(graph_.blocks[graph_.block_of(need.consumer)].first, need.consumer);
    }
    return steps;
  }

  unsigned cycles_of(std::span<const StepIndex> steps) const {
    return std::accumulate(steps.begin(), steps.end(), 0U, [&](unsigned sum, StepIndex i) {
      return sum + program_.steps[i].cycles;
    });
  }

  void add_stalls() {
    std::vector<Need> needs;
    const auto horizon = [&](const Step& step, const Access& access) {
      const Latencies::Operation& own = latencies_.operation(step.operation);
      return access.writes || own.stall == 0 ? longest_after(&step - program_.steps.data())
                                             : own.source_reach;
    };
    for_each_encounter(program_, graph_, horizon, [&](const Encounter& encounter) {
      if (!encounter.passes_open) return;
      const bool is_between_others = !program_.steps[encounter.producer].is_open &&
                                     encounter.later != nullptr &&
                                     !program_.steps[encounter.consumer].is_open;
      if (is_between_others &&
          (encounter.is_excluded || !encounter.earlier->writes || encounter.later->writes))
        return;
      // What lies outside is reached from the end of a block.
      const bool is_outside =
          encounter.later == nullptr &&
          (encounter.consumer == words_.size() || !program_.steps[encounter.consumer].is_unknown);
      Need need{encounter.producer,
                is_outside && !encounter.is_forward ? analysis::kNowhere : encounter.consumer,
                encounter.is_forward, cycles_wanted(encounter)};
      if (need.cycles <= encounter.distance) return;
      need.elsewhere =
          encounter.distance - std::min(encounter.distance, cycles_of(steps_between(need)));
      needs.push_back(need);
    });
    std::ranges::stable_sort(
        needs, {}, [](const Need& need) { return std::pair(!need.is_forward, need.consumer); });
    for (const Need& need : needs) meet(need);
  }

  // The open lines first, and of them the latest, where the stall serves most.
  void meet(const Need& need) {
    const std::vector<StepIndex> steps = steps_between(need);
    unsigned missing = need.cycles - std::min(need.cycles, cycles_of(steps) + need.elsewhere);
    for (const bool is_open : {true, false}) {
      for (std::size_t i = steps.size(); i-- > 0 && missing != 0;) {
        const Step& step = program_.steps[steps[i]];
        if (step.is_open != is_open || is_raw(steps[i])) continue;
        const unsigned more = std::min(missing, kLongestStall - step.cycles);
        stall_at_least(steps[i], step.cycles + more);
        missing -= more;
      }
    }
    if (missing == 0 || need.consumer >= words_.size()) return;
    if (program_.steps[need.consumer].is_open) {
      unsafe_.push_back({need.consumer,
                         "a result that it touches takes longer than the lines between can stall; "
                         "add a NOP before it"});
    } else if (program_.steps[need.producer].is_open) {
      unsafe_.push_back(
          {need.producer,
           "its result is used sooner than the lines between can stall; add a NOP after it"});
    }
  }

  Effects& effects_;
  const Latencies& latencies_;
  const Code& code_;
  std::span<Word> words_;
  std::span<const std::size_t> open_;
  analysis::Program program_;
  analysis::Graph graph_;
  std::vector<bool> is_changed_ = std::vector<bool>(words_.size());
  std::vector<std::uint8_t> spare_ =
      std::vector<std::uint8_t>(words_.size());  // a barrier for each
  bool has_pauses_ = sm_number(effects_.table().arch()) >= 100;
  unsigned counted_ = 0;  // the barriers that a DEPBAR names
  std::vector<Unsafe> unsafe_;
};

}  // namespace

std::vector<Unsafe> schedule(Effects& effects, const Layout& layout, std::uint64_t base,
                             const Surroundings& surroundings, std::span<Word> words,
                             std::span<const std::size_t> open) {
  const Code code(layout, words, base);
  std::vector<Unsafe> unsafe = Scheduler(effects, code, surroundings, words, open).run();
  std::ranges::stable_sort(unsafe, {}, &Unsafe::index);
  const auto is_same = [](const Unsafe& a, const Unsafe& b) { return a.index == b.index; };
  unsafe.erase(std::unique(unsafe.begin(), unsafe.end(), is_same), unsafe.end());
  return unsafe;
}

}  // namespace unkern::sass
