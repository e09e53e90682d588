#include "analysis/encounters.h"

#include <algorithm>

namespace unkern::analysis {
namespace {

// Registers whose numbers differ by a multiple of this share a bit.
std::uint64_t sketch(const Access& access) {
  return std::rotl((std::uint64_t{1} << std::min<unsigned>(access.count, 63)) - 1,
                   access.first + access.first / 256 * 21);
}

class Search {
 public:
  Search(const Program& program, const Graph& graph,
         const std::function<void(const Encounter&)>& visit)
      : program_(program),
        graph_(graph),
        visit_(visit),
        sketches_(program.steps.size()),
        arrivals_(graph.blocks.size()) {
    for (StepIndex i = 0; i < program.steps.size(); ++i) {
      const Step& step = program.steps[i];
      Sketch& own = sketches_[i] = {
          .cycles = step.cycles, .waits = step.waits.counters() != 0, .is_open = step.is_open};
      for (const Access& access : program.accesses_of(step)) {
        own.touched |= sketch(access);
        own.written |= access.writes ? sketch(access) : 0;
      }
      if (step.is_unknown) own.touched = own.written = ~std::uint64_t{0};
    }
  }

  void run(BlockIndex block, StepIndex producer, const Access& access, unsigned horizon) {
    const Step& step = program_.steps[producer];
    ++search_;
    horizon_ = horizon;
    open_.push_back(
        {block,
         producer + 1,
         step.guard,
         {producer, producer, &access, nullptr, step.cycles, true, true, step.is_open}});
    while (!open_.empty()) {
      const Path path = open_.back();
      open_.pop_back();
      follow(path);
    }
  }

 private:
  struct Sketch {
    std::uint64_t touched = 0;
    std::uint64_t written = 0;
    std::uint8_t cycles;
    bool waits;
    bool is_open;
  };
  struct Path {
    BlockIndex block;
    StepIndex next;
    Guard guard;
    Encounter so_far;
  };
  struct Arrival {
    std::size_t search = 0;
    unsigned distance;
  };

  void follow(Path path) {
    const Block& block = graph_.blocks[path.block];
    Encounter& so_far = path.so_far;
    const std::uint64_t own = sketch(*so_far.earlier);
    const std::uint64_t guard = path.guard == Guard{} ? 0 : sketch({path.guard.predicate});
    for (StepIndex i = path.next; i < block.end && so_far.distance < horizon_; ++i) {
      const Sketch& step = sketches_[i];
      so_far.passes_open |= step.is_open;
      so_far.is_straight &= !step.waits;
      const bool may_meet = ((so_far.earlier->writes ? step.touched : step.written) & own) != 0;
      if ((may_meet || (step.written & guard) != 0) && !meet(i, path)) return;
      so_far.distance += step.cycles;
    }
    if (so_far.distance >= horizon_) return;

    const bool returns = program_.steps[block.end - 1].flow == Flow::kReturn;
    if (block.leaves || (returns && graph_.functions[block.function].has_other_callers)) {
      Encounter outside = so_far;
      outside.consumer = block.end;
      outside.later = nullptr;
      visit_(outside);
    }
    so_far.is_straight = so_far.is_forward = false;
    for_each_next(program_, graph_, block, [&](BlockIndex next) {
      Arrival& last = arrivals_[next];
      if (last.search == search_ && last.distance <= so_far.distance) return;
      last = {search_, so_far.distance};
      open_.push_back({next, graph_.blocks[next].first, path.guard, so_far});
    });
  }

  // Returns whether the path goes on.
  bool meet(StepIndex index, Path& path) {
    const Step& step = program_.steps[index];
    Encounter& encounter = path.so_far;
    encounter.consumer = index;
    encounter.later = nullptr;
    encounter.is_excluded = path.guard.excludes(step.guard);
    if (step.is_unknown) visit_(encounter);
    const bool is_sure =
        !step.is_conditional || (step.guard == path.guard && step.guard != Guard{});
    bool goes_on = true;
    bool is_rewritten = false;
    for (const Access& access : program_.accesses_of(step)) {
      if (access.writes && access.meets({path.guard.predicate})) path.guard = {};
      if (access.slot == kAssumed || !access.meets(*encounter.earlier) ||
          (!access.writes && !encounter.earlier->writes))
        continue;
      encounter.later = &access;
      visit_(encounter);
      is_rewritten |= access.writes;
      goes_on &=
          !access.writes || access.is_partial || !is_sure || !access.covers(*encounter.earlier);
    }
    encounter.is_straight &= !is_rewritten;
    return goes_on;
  }

  const Program& program_;
  const Graph& graph_;
  const std::function<void(const Encounter&)>& visit_;
  std::vector<Sketch> sketches_;
  std::vector<Arrival> arrivals_;
  std::vector<Path> open_;
  std::size_t search_ = 0;
  unsigned horizon_ = 0;
};

}  // namespace

void for_each_encounter(const Program& program, const Graph& graph, const Horizon& horizon,
                        const std::function<void(const Encounter&)>& visit) {
  Search search(program, graph, visit);
  for (BlockIndex block = 0; block < graph.blocks.size(); ++block) {
    for (StepIndex i = graph.blocks[block].first; i < graph.blocks[block].end; ++i) {
      const Step& step = program.steps[i];
      for (const Access& access : program.accesses_of(step)) {
        const unsigned cycles =
            !access.is_timed || access.slot == kAssumed ? 0 : horizon(step, access);
        if (cycles > step.cycles) search.run(block, i, access, cycles);
      }
    }
  }
}

}  // namespace unkern::analysis
