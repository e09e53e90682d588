#include "analysis/dependences.h"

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
  Search(const Function& function, const std::function<void(const Dependence&)>& visit)
      : function_(function),
        visit_(visit),
        sketches_(function.instructions.size()),
        arrivals_(function.blocks.size()) {
    for (Index i = 0; i < function.instructions.size(); ++i) {
      const Instruction& instruction = function.instructions[i];
      Sketch& own = sketches_[i] = {.cycles = instruction.cycles,
                                    .waits = instruction.waits.counters() != 0,
                                    .is_open = instruction.is_open};
      for (const Access& access : function.accesses_of(instruction)) {
        own.touched |= sketch(access);
        own.written |= access.writes ? sketch(access) : 0;
      }
      if (instruction.is_unknown) own.touched = own.written = ~std::uint64_t{0};
    }
  }

  void run(BlockIndex block, Index producer, const Access& access, unsigned horizon) {
    const Instruction& instruction = function_.instructions[producer];
    ++search_;
    horizon_ = horizon;
    open_.push_back({block,
                     producer + 1,
                     instruction.guard,
                     {producer, producer, &access, nullptr, instruction.cycles, true, true,
                      instruction.is_open}});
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
    Index next;
    Guard guard;
    Dependence so_far;
  };
  struct Arrival {
    std::size_t search = 0;
    unsigned distance;
  };

  void follow(Path path) {
    const Block& block = function_.blocks[path.block];
    Dependence& so_far = path.so_far;
    const std::uint64_t own = sketch(*so_far.earlier);
    const std::uint64_t guard = path.guard == Guard{} ? 0 : sketch({path.guard.predicate});
    for (Index i = path.next; i < block.end && so_far.distance < horizon_; ++i) {
      const Sketch& instruction = sketches_[i];
      so_far.passes_open |= instruction.is_open;
      so_far.is_straight &= !instruction.waits;
      const bool may_meet =
          ((so_far.earlier->writes ? instruction.touched : instruction.written) & own) != 0;
      if ((may_meet || (instruction.written & guard) != 0) && !meet(i, path)) return;
      so_far.distance += instruction.cycles;
    }
    if (so_far.distance >= horizon_) return;

    if (function_.leaves_for_the_unknown(block)) {
      Dependence outside = so_far;
      outside.consumer = block.end;
      outside.later = nullptr;
      visit_(outside);
    }
    so_far.is_straight = so_far.is_forward = false;
    for_each_next(function_, block, [&](BlockIndex next) {
      Arrival& last = arrivals_[next];
      if (last.search == search_ && last.distance <= so_far.distance) return;
      last = {search_, so_far.distance};
      open_.push_back({next, function_.blocks[next].first, path.guard, so_far});
    });
  }

  // Returns whether the path goes on.
  bool meet(Index index, Path& path) {
    const Instruction& instruction = function_.instructions[index];
    Dependence& dependence = path.so_far;
    dependence.consumer = index;
    dependence.later = nullptr;
    dependence.is_excluded = path.guard.excludes(instruction.guard);
    if (instruction.is_unknown) visit_(dependence);
    const bool is_sure = !instruction.is_conditional ||
                         (instruction.guard == path.guard && instruction.guard != Guard{});
    bool goes_on = true;
    bool is_rewritten = false;
    for (const Access& access : function_.accesses_of(instruction)) {
      if (access.writes && access.meets({path.guard.predicate})) path.guard = {};
      if (access.slot == ir::kAssumed || !access.meets(*dependence.earlier) ||
          (!access.writes && !dependence.earlier->writes))
        continue;
      dependence.later = &access;
      visit_(dependence);
      is_rewritten |= access.writes;
      goes_on &=
          !access.writes || access.is_partial || !is_sure || !access.covers(*dependence.earlier);
    }
    dependence.is_straight &= !is_rewritten;
    return goes_on;
  }

  const Function& function_;
  const std::function<void(const Dependence&)>& visit_;
  std::vector<Sketch> sketches_;
  std::vector<Arrival> arrivals_;
  std::vector<Path> open_;
  std::size_t search_ = 0;
  unsigned horizon_ = 0;
};

}  // namespace

void for_each_dependence(const Function& function, const Horizon& horizon,
                         const std::function<void(const Dependence&)>& visit) {
  Search search(function, visit);
  for (BlockIndex block = 0; block < function.blocks.size(); ++block) {
    for (Index i = function.blocks[block].first; i < function.blocks[block].end; ++i) {
      const Instruction& instruction = function.instructions[i];
      for (const Access& access : function.accesses_of(instruction)) {
        const unsigned cycles =
            !access.is_timed || access.slot == ir::kAssumed ? 0 : horizon(instruction, access);
        if (cycles > instruction.cycles) search.run(block, i, access, cycles);
      }
    }
  }
}

}  // namespace unkern::analysis
