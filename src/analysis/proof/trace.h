// Both functions, run once along their paired graph with terms in place of numbers.
#pragma once

#include "analysis/ordering.h"
#include "analysis/proof/masks.h"

namespace unkern::proof {

/// A load, an effect, or a wait that matters.
struct Event {
  using Counts = std::array<std::uint16_t, ir::kCounters>;

  Value term;  // 0 for a wait
  Index index;
  EdgeIndex edge;
  std::uint32_t position;  // how many effects and waits come before it on its edge
  analysis::Claim claim;
  Counts issued;  // for each counter, how many accesses its edge has begun before it
  std::uint8_t counter = 0;
  std::uint8_t limit = 0;
};

/// A part of an edge in which a warp does not turn to its other threads. Its sets and values are of
/// the registers that belong to the whole warp, by their place in Trace::warp_registers.
struct Stretch {
  Index start;
  EdgeIndex edge;
  std::uint32_t first_run;  // among those of its edge
  std::uint32_t last_run;
  ir::RegisterSet exposed;  // read before they are written
  ir::RegisterSet written;
  std::uint32_t values;  // in Trace::warp_values: those at its start, and then those at its end
};

/// Which words of the frame count as registers, so that a spill and its reload are copies.
enum class Slots : std::uint8_t {
  kAll,
  kAdded,  // those by which the new frame is larger, while the rest has moved down
  kNone,
};

/// Thrown with Slots::kAll, if some access may touch any of them.
struct FrameIsIndexed {};

struct Trace {
  /// Indices into a vector of the trace.
  struct Range {
    std::uint32_t first = 0;
    std::uint32_t end = 0;

    std::uint32_t size() const { return end - first; }
  };
  struct Path {
    Range effects;
    Range loads;
    Range stretches;
    Event::Counts issued{};
  };
  /// What a register holds where control returns to a caller that is not in sight.
  struct Output {
    Index at;
    ir::Register id;
    Both<Value> values;
  };

  /// Throws Difference or FrameIsIndexed.
  Trace(const Subjects& subjects, const PairedGraph& graph, const analysis::Ordering& ordering,
        Slots slots, Budget& budget);

  Values values;
  Masks masks{values};
  Both<std::vector<Event>> effects;
  Both<std::vector<Event>> loads;
  Both<std::vector<Path>> paths;        // by edge
  std::vector<Both<Value>> conditions;  // by node
  std::vector<Output> outputs;
  std::vector<ir::Register> registers;  // all that either function uses
  /// For the first instruction of each run and block, its edge and how often threads have met
  /// there.
  Both<std::unordered_map<Index, std::pair<EdgeIndex, std::uint32_t>>> meeting_places;
  /// The lanes that ever execute, if the code never enables any that its launch did not.
  Both<Lanes> everyone;

  std::vector<ir::Register> warp_registers;
  Both<std::vector<Stretch>> stretches;
  std::vector<Value> warp_values;
};

}  // namespace unkern::proof
