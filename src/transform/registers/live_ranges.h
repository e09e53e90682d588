// Where virtual registers hold values. A virtual register falls into ranges that have nothing to do
// with each other: its elements part unless an instruction takes them together, and so do its
// values in time. Each range gets registers of its own.

#pragma once

#include "transform/registers/virtual_code.h"

namespace unkern::transform {

struct LiveRange {
  VirtualId id;
  unsigned first = ~0U;  // of its elements
  unsigned end = 0;
  unsigned alignment = 1;           // it lies as far past a multiple of this as `first` does
  std::vector<Interval> intervals;  // rising, and apart; with those that read and write it
  std::vector<const Use*> uses;     // in the order of the code
  bool needs_all_lanes = false;
  bool lingers = false;

  unsigned width() const { return end - first; }
  Interval hull() const { return {intervals.front().first, intervals.back().end}; }
};

std::vector<LiveRange> find_live_ranges(const VirtualCode& code);

/// Blames the reads that some path reaches with no write before them.
void check_written(const VirtualCode& code, Faults& faults);

/// Whether control may come to a block by a way that the graph does not show.
bool has_unknown_jumps(const ir::Function& function);

}  // namespace unkern::transform
