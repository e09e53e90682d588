// Most virtual registers live for a few lines, and a kernel may have thousands. So each element is
// followed on its own, backwards from its reads, and the work is that of the blocks where it lives.
//
// A write that may not happen leaves the old value alive, and in a loop that would be all the way
// round. Two rules keep the usual cases short: a write under a guard serves reads under the same
// guard, and a write under an execution mask serves reads under a narrower one.

#include "transform/registers/live_ranges.h"

#include <numeric>

#include "analysis/blocks.h"
#include "ir/target.h"

namespace unkern::transform {
namespace {

using ir::Block, ir::BlockIndex;

/// The value of a guard. Its negation differs in the lowest bit.
using Condition = std::uint32_t;
constexpr Condition kNever = 0;
constexpr Condition kAlways = 1;

/// The uses of one element, in the order of the code.
using Touches = std::span<const Use* const>;

template <typename Visitor>
void for_each_element(const VirtualCode& code, const Visitor& visit) {
  std::vector<std::uint32_t> firsts(code.virtuals().size() + 1);
  for (VirtualId id = 0; id < code.virtuals().size(); ++id)
    firsts[id + 1] = firsts[id] + code.virtuals()[id].width;
  std::vector<std::vector<const Use*>> touches(firsts.back());
  for (const Use& use : code.uses()) {
    for (unsigned i = 0; i < use.access.count; ++i)
      touches[firsts[code.mention(use).id] + use.access.first + i].push_back(&use);
  }
  for (VirtualId id = 0; id < code.virtuals().size(); ++id) {
    for (unsigned element = 0; element < code.virtuals()[id].width; ++element) {
      if (const Touches own = touches[firsts[id] + element]; !own.empty()) visit(id, element, own);
    }
  }
}

Touches within(Touches touches, const Block& block) {
  const auto before = [&](Index end) {
    return std::ranges::partition_point(touches, [&](const Use* use) { return use->at < end; });
  };
  return {before(block.first), before(block.end)};
}

/// The ways back from a block. A value that callees have no use for steps over calls, since a way
/// through the callee would come out at all its callers.
class Graph {
 public:
  explicit Graph(const ir::Function& function) : function_(function) {
    for (const ir::Subroutine& subroutine : function.subroutines)
      has_inner_calls_ |= !subroutine.inner_calls.empty();
    if (function.subroutines.size() == 1 && !has_inner_calls_) return;
    through_calls_.resize(function.blocks.size());
    for (BlockIndex index = 0; index < function.blocks.size(); ++index) {
      analysis::for_each_next(function, function.blocks[index],
                              [&](BlockIndex next) { through_calls_[next].push_back(index); });
    }
  }

  void choose_for(Touches touches) {
    const auto subroutine_of = [&](const Use* use) {
      return function_.blocks[function_.block_of(use->at)].subroutine;
    };
    steps_over_ =
        !has_inner_calls_ && subroutine_of(touches.front()) == subroutine_of(touches.back());
  }
  bool steps_over_calls() const { return steps_over_; }
  std::span<const BlockIndex> before(BlockIndex index) const {
    return steps_over_ ? function_.blocks[index].predecessors : through_calls_[index];
  }

 private:
  const ir::Function& function_;
  std::vector<std::vector<BlockIndex>> through_calls_;
  bool has_inner_calls_ = false;
  bool steps_over_ = true;
};

class RangeFinder {
 public:
  explicit RangeFinder(const VirtualCode& code)
      : code_(code),
        function_(code.function()),
        graph_(function_),
        visits_(function_.blocks.size()),
        segment_of_mention_(code.mention_count(), kNowhere) {
    find_conditions();
    find_lane_changes();
  }

  std::vector<LiveRange> run() && {
    for_each_element(code_, std::bind_front(&RangeFinder::follow, this));
    std::vector<LiveRange> ranges;
    std::vector<std::uint32_t> numbers(segments_.size(), kNowhere);
    const auto range_of = [&](std::uint32_t segment) -> LiveRange& {
      std::uint32_t& number = numbers[leader_of(segment)];
      if (number == kNowhere) number = ranges.size(), ranges.push_back({segments_[segment].id});
      return ranges[number];
    };
    for (const Use& use : code_.uses()) add_use(range_of(segment_of_mention_[use.mention]), use);
    for (std::uint32_t segment = 0; segment < segments_.size(); ++segment)
      range_of(segment).intervals.push_back(segments_[segment].interval);
    for (LiveRange& range : ranges) settle(range);
    return ranges;
  }

 private:
  /// As in analysis::Liveness, what is `held` is needed in the lanes that are idle.
  struct State {
    Condition live = kNever;
    bool is_held = false;

    bool is_needed() const { return live != kNever || is_held; }
    bool absorb(const State& other) {
      const State old = *this;
      *this = {live != kNever || other.live != kNever ? kAlways : kNever, is_held || other.is_held};
      return live != old.live || is_held != old.is_held;
    }
  };

  struct Segment {
    VirtualId id;
    Interval interval;
    std::uint32_t leader;
  };

  struct Visit {
    std::uint32_t turn = 0;
    State at_end;
    bool is_needed_at_start = false;
    bool may_be_written = false;  // at its start
    bool writes = false;
    std::uint32_t first_segment = kNowhere;
    std::uint32_t last_segment = kNowhere;
    std::vector<BlockIndex> next;  // where the element is needed
  };

  void find_conditions() {
    conditions_.assign(function_.instructions.size(), kAlways);
    std::map<std::pair<VirtualId, unsigned>, Condition> values;  // kNowhere for physical ones
    Condition last = kNever;
    BlockIndex block = kNowhere;
    Index done = 0;
    const auto forget = [&](VirtualId id, const ir::Access& access) {
      for (unsigned i = 0; i < access.count && access.writes; ++i)
        values.erase({id, access.first + i});
    };
    for (const Use& use : code_.uses()) {
      if (use.at < done) continue;
      if (std::exchange(block, function_.block_of(use.at)) != function_.block_of(use.at))
        values.clear();
      for (; done < use.at && !values.empty(); ++done) {
        if (function_.instructions[done].is_unknown) values.clear();
        for (const ir::Access& access : function_.accesses_of(function_.instructions[done]))
          forget(kNowhere, access);
      }
      const ir::Instruction& instruction = function_.instructions[use.at];
      const std::span<const Use> uses = code_.uses_at(use.at);
      if (instruction.is_conditional) {
        std::pair<VirtualId, unsigned> guard{kNowhere, instruction.guard.predicate};
        for (const Use& own : uses) {
          if (own.access.slot == 'g') guard = {code_.mention(own).id, own.access.first};
        }
        conditions_[use.at] = values.try_emplace(guard, last += 2).first->second ^
                              (instruction.guard.is_negated ? 1 : 0);
      }
      for (const Use& own : uses) forget(code_.mention(own).id, own.access);
      for (const ir::Access& access : function_.accesses_of(instruction)) forget(kNowhere, access);
      done = use.at + 1;
    }
  }

  void find_lane_changes() {
    for (const ir::Instruction& instruction : function_.instructions) {
      if (!instruction.changes_lanes) continue;
      const Index at = &instruction - function_.instructions.data();
      lane_changes_.push_back(at);
      if (!code_.rules().narrows_lanes(function_, instruction)) widenings_.push_back(at);
    }
  }

  void step_over(Interval interval, State& state) const {
    const auto has_any = [&](const std::vector<Index>& all) {
      return std::ranges::lower_bound(all, interval.first) !=
             std::ranges::lower_bound(all, interval.end);
    };
    if (!is_per_lane_ || !state.is_needed() || !has_any(lane_changes_)) return;
    state = {kAlways, state.is_held || has_any(widenings_)};
  }

  // `touches` are those of one instruction.
  void step_back(Touches touches, State& state) const {
    const Index at = touches[0]->at;
    const Condition condition = conditions_[at];
    const NewLine* added = code_.line_of(at)->added;
    bool starts_value = false;
    for (const Use* use : touches) {
      if (!use->access.writes) continue;
      starts_value = added != nullptr && added->starts_value;
      if (use->access.is_partial) continue;
      if (condition == kAlways || state.live == condition) {
        state.live = kNever;
      } else if (state.live == kAlways) {
        state.live = condition ^ 1;
      }
    }
    for (const Use* use : touches) {
      if (use->access.writes) continue;
      const Condition own = use->access.slot == 'g' ? kAlways : condition;
      state.live = state.live == kNever || state.live == own ? own : kAlways;
      state.is_held |= is_per_lane_ && !lane_changes_.empty() &&
                       code_.rules().touches_idle_lanes(function_.instructions[at]);
    }
    if (starts_value) state = {};
  }

  /// Returns the state at the block's start. `close(interval, touches)` gets each stretch in which
  /// the element is needed, last first.
  template <typename Close>
  State pass(BlockIndex index, const Close& close) const {
    const Block& block = function_.blocks[index];
    const Touches touches = within(touches_, block);
    State state = visits_[index].at_end;
    Index end = block.end;
    Index done = block.end;
    std::size_t last = touches.size();
    for (std::size_t count = touches.size(); count != 0;) {
      const Index at = touches[count - 1]->at;
      std::size_t first = count;
      while (first != 0 && touches[first - 1]->at == at) --first;
      if (!state.is_needed()) end = at + 1, last = count;
      step_over({at, std::exchange(done, at)}, state);
      step_back(touches.subspan(first, count - first), state);
      count = first;
      if (!state.is_needed()) close(Interval{at, end}, touches.subspan(first, last - first));
    }
    step_over({block.first, done}, state);
    if (state.is_needed()) close(Interval{block.first, end}, touches.first(last));
    return state;
  }

  Visit& visit(BlockIndex index) {
    if (visits_[index].turn == turn_) return visits_[index];
    visited_.push_back(index);
    return visits_[index] = {turn_};
  }

  void solve() {
    for (const Use* use : touches_) visit(function_.block_of(use->at)).writes |= use->access.writes;
    for (std::vector<BlockIndex> open = visited_; !open.empty();) {
      const BlockIndex index = open.back();
      open.pop_back();
      const State state = pass(index, [](Interval, Touches) {});
      if (!state.is_needed()) continue;
      const bool is_new = !std::exchange(visits_[index].is_needed_at_start, true);
      for (const BlockIndex before : graph_.before(index)) {
        if (visit(before).at_end.absorb(state)) open.push_back(before);
        if (is_new) visits_[before].next.push_back(index);
      }
    }

    // Where no write can have happened, there is nothing to keep.
    std::vector<BlockIndex> open;
    std::ranges::copy_if(visited_, std::back_inserter(open),
                         [&](BlockIndex index) { return visits_[index].writes; });
    while (!open.empty()) {
      const Visit& own = visits_[open.back()];
      open.pop_back();
      for (const BlockIndex next : own.next) {
        if (!std::exchange(visits_[next].may_be_written, true)) open.push_back(next);
      }
    }
  }

  void follow(VirtualId id, unsigned /*element*/, Touches touches) {
    ++turn_;
    visited_.clear();
    touches_ = touches;
    is_per_lane_ = function_.per_lane.contains(code_.virtuals()[id].kind->first);
    graph_.choose_for(touches);
    solve();

    const auto is_exposed = [&](BlockIndex index) {
      return visits_[index].is_needed_at_start && may_be_entered_unseen(index);
    };
    if (std::ranges::any_of(visited_, is_exposed))
      return void(add_segment(id, {0, static_cast<Index>(function_.instructions.size())}, touches));
    for (const BlockIndex index : visited_) add_segments(id, index);
    for (const BlockIndex index : visited_) {
      const Visit& own = visits_[index];
      for (const BlockIndex next : own.next) {
        if (own.writes || own.may_be_written) unite(own.last_segment, visits_[next].first_segment);
      }
    }
  }

  bool may_be_entered_unseen(BlockIndex index) const {
    return has_unknown_jumps_ ||
           (has_unknown_calls_ && index != 0 && function_.blocks[index].predecessors.empty());
  }

  void add_segments(VirtualId id, BlockIndex index) {
    Visit& own = visits_[index];
    const Block& block = function_.blocks[index];
    pass(index, [&](Interval interval, Touches touches) {
      if (interval.first == block.first && !own.may_be_written) {
        if (touches.empty()) return;
        interval.first = touches[0]->at;
      }
      own.first_segment = add_segment(id, interval, touches);
      if (own.last_segment == kNowhere) own.last_segment = own.first_segment;
    });
    if (block.callee == kNowhere || !graph_.steps_over_calls() || !own.at_end.is_needed() ||
        own.last_segment == kNowhere)
      return;
    for (const Interval callee : callees_of(block.callee))
      unite(own.last_segment, add_segment(id, callee, {}));
  }

  // The subroutine, and all that it calls.
  const std::vector<Interval>& callees_of(std::uint32_t subroutine) {
    const auto [known, is_new] = callees_.try_emplace(subroutine);
    const std::vector<ir::Subroutine>& all = function_.subroutines;
    for (std::vector<std::uint32_t> reached = {subroutine};
         is_new && known->second.size() < reached.size();) {
      const std::uint32_t own = reached[known->second.size()];
      const Index end = own + 1 < all.size() ? all[own + 1].start : function_.instructions.size();
      known->second.push_back({all[own].start, end});
      for (BlockIndex index = all[own].entry; index <= function_.block_of(end - 1); ++index) {
        analysis::for_each_next(function_, function_.blocks[index], [&](BlockIndex next) {
          const std::uint32_t other = function_.blocks[next].subroutine;
          if (function_.last_of(function_.blocks[index]).flow != ir::Flow::kReturn &&
              std::ranges::count(reached, other) == 0)
            reached.push_back(other);
        });
      }
    }
    return known->second;
  }

  std::uint32_t add_segment(VirtualId id, Interval interval, Touches touches) {
    const auto segment = static_cast<std::uint32_t>(segments_.size());
    segments_.push_back({id, interval, segment});
    for (const Use* use : touches) {
      std::uint32_t& known = segment_of_mention_[use->mention];
      known == kNowhere ? void(known = segment) : unite(known, segment);
    }
    return segment;
  }

  std::uint32_t leader_of(std::uint32_t segment) {
    while (segments_[segment].leader != segment)
      segment = segments_[segment].leader = segments_[segments_[segment].leader].leader;
    return segment;
  }

  void unite(std::uint32_t one, std::uint32_t other) {
    segments_[leader_of(one)].leader = leader_of(other);
  }

  void add_use(LiveRange& range, const Use& use) const {
    const ir::Instruction& instruction = function_.instructions[use.at];
    const Virtual& own = code_.virtuals()[range.id];
    range.uses.push_back(&use);
    range.first = std::min<unsigned>(range.first, use.access.first);
    range.end = std::max<unsigned>(range.end, use.access.first + use.access.count);
    range.alignment = std::max(
        range.alignment, std::min(std::bit_ceil(unsigned{use.access.count}), own.kind->alignment));
    range.needs_all_lanes |= function_.per_lane.contains(own.kind->first) &&
                             (own.needs_all_lanes || code_.rules().touches_idle_lanes(instruction));
    range.lingers |= code_.rules().lingers(instruction);
  }

  // While a warp's threads are apart, one path may run in the middle of another.
  void cover_divergent_regions(LiveRange& range) {
    if (!regions_)
      regions_ = function_.target->restrictions_of(function_, ir::Branches::kAny).divergent_regions;
    std::vector<bool> is_met(function_.blocks.size());
    for (const Interval interval : regions_->empty() ? std::vector<Interval>() : range.intervals) {
      for (BlockIndex index = function_.block_of(interval.first);
           index <= function_.block_of(interval.end - 1); ++index) {
        if ((*regions_)[index] != kNowhere && function_.blocks[index].first >= interval.first)
          is_met.at((*regions_)[index]) = true;
      }
    }
    for (BlockIndex index = 0; index < regions_->size(); ++index) {
      if ((*regions_)[index] != kNowhere && is_met[(*regions_)[index]])
        range.intervals.push_back({function_.blocks[index].first, function_.blocks[index].end});
    }
  }

  void settle(LiveRange& range) {
    std::vector<Interval>& intervals = range.intervals;
    const auto is_elsewhere = [&](Interval interval) {
      return function_.block_of(interval.first) != function_.block_of(range.uses[0]->at);
    };
    if (range.lingers) intervals = {{0, static_cast<Index>(function_.instructions.size())}};
    if (function_.per_warp.contains(code_.virtuals()[range.id].kind->first) &&
        std::ranges::any_of(intervals, is_elsewhere))
      cover_divergent_regions(range);
    std::ranges::sort(intervals, {}, &Interval::first);
    std::size_t last = 0;
    for (const Interval next : intervals) {
      if (next.first > intervals[last].end) intervals[++last] = next;
      intervals[last].end = std::max(intervals[last].end, next.end);
    }
    intervals.resize(last + 1);
  }

  const VirtualCode& code_;
  const ir::Function& function_;
  Graph graph_;
  const bool has_unknown_jumps_ = has_unknown_jumps(function_);
  const bool has_unknown_calls_ =
      std::ranges::any_of(function_.instructions, &ir::Instruction::is_call_into_the_unknown);
  std::vector<Condition> conditions_;  // of the instructions that have uses
  std::vector<Index> lane_changes_;
  std::vector<Index> widenings_;  // those of them that may add lanes
  std::map<std::uint32_t, std::vector<Interval>> callees_;
  std::optional<std::vector<std::uint32_t>> regions_;

  // Of the element that is being followed.
  std::uint32_t turn_ = 0;
  Touches touches_;
  bool is_per_lane_ = false;
  std::vector<Visit> visits_;
  std::vector<BlockIndex> visited_;

  std::vector<Segment> segments_;
  std::vector<std::uint32_t> segment_of_mention_;
};

// The first of a block's touches, if it reads. An instruction that replaces a part reads the rest.
const Use* first_read(Touches touches) {
  const Use* read = nullptr;
  for (const Use* use : touches) {
    if (use->at != touches[0]->at) break;
    if (use->access.writes && use->access.is_partial) return nullptr;
    if (!use->access.writes && use->access.slot != ir::kAssumed) read = use;
  }
  return read;
}

}  // namespace

bool has_unknown_jumps(const ir::Function& function) {
  return std::ranges::any_of(function.blocks, [&](const Block& block) {
    const ir::Flow flow = function.last_of(block).flow;
    const bool has_ended = flow == ir::Flow::kNext || flow == ir::Flow::kCall;
    const bool is_kernels_own = function.is_entry && function.per_lane != ir::RegisterSet();
    return block.is_reached &&
           ((block.leaves && !has_ended) || (flow == ir::Flow::kReturn && is_kernels_own));
  });
}

std::vector<LiveRange> find_live_ranges(const VirtualCode& code) { return RangeFinder(code).run(); }

void check_written(const VirtualCode& code, Faults& faults) {
  const ir::Function& function = code.function();
  Graph graph(function);
  std::vector<std::uint32_t> turns(function.blocks.size());
  std::uint32_t turn = 0;
  VirtualId blamed = kNowhere;
  for_each_element(code, [&](VirtualId id, unsigned element, Touches touches) {
    graph.choose_for(touches);
    ++turn;
    // A block that has a touch has a write, or a read of its own to be blamed.
    const auto is_reached_unwritten = [&](BlockIndex from) {
      for (std::vector<BlockIndex> open = {from}; !open.empty();) {
        const BlockIndex index = open.back();
        open.pop_back();
        const ir::Subroutine& subroutine = function.subroutines[function.blocks[index].subroutine];
        if (index == (graph.steps_over_calls() ? subroutine.entry : 0)) return true;
        for (const BlockIndex before : graph.before(index)) {
          if (std::exchange(turns[before], turn) != turn &&
              within(touches, function.blocks[before]).empty())
            open.push_back(before);
        }
      }
      return false;
    };
    for (Touches rest = touches; !rest.empty() && blamed != id;) {
      const BlockIndex index = function.block_of(rest[0]->at);
      const Touches own = within(rest, function.blocks[index]);
      rest = rest.subspan(own.size());
      const Use* read = first_read(own);
      if (read == nullptr || !is_reached_unwritten(index)) continue;
      const Virtual& unwritten = code.virtuals()[blamed = id];
      faults.attempt([&] {
        blame(&code.line_of(read->at)->written[code.mention(*read).start], "`",
              unwritten.width == 1 ? unwritten.name : unwritten.element(element),
              "` is read before it is written, on some path to here");
      });
    }
  });
}

}  // namespace unkern::transform
