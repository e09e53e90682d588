// The control flow of two functions as one graph. Its nodes are where both decide the same thing,
// or where paths meet in both. An edge is the straight path that each takes from one node to the
// next, through any jumps. So it does not matter where blocks lie, or how they are split.
#pragma once

#include <set>

#include "analysis/proof/subject.h"

namespace unkern::proof {

using NodeIndex = std::uint32_t;
using EdgeIndex = std::uint32_t;

struct Node {
  enum class Kind : std::uint8_t { kEntry, kJoin, kBranch, kTable, kCall, kReturn, kEnd };

  Kind kind;
  Both<Index> at;  // a join's first instruction, or else the one that leaves it
  std::uint32_t routine = 0;
  std::uint32_t callee = kNowhere;
  NodeIndex loop = kNowhere;        // the header of the innermost
  NodeIndex outer_loop = kNowhere;  // for a header, that of the loop around its own
  bool is_header = false;
  bool is_irreducible = false;  // its loop can be entered elsewhere too
  std::vector<EdgeIndex> in;
  EdgeIndex first_out = 0;
  EdgeIndex end_out = 0;
};

struct Edge {
  NodeIndex from;
  NodeIndex to = kNowhere;
  /// Stretches of PairedGraph::runs.
  Both<std::pair<std::uint32_t, std::uint32_t>> runs;
  /// Whether the first instruction is one whose condition the node has found to hold.
  Both<bool> starts_taken{};

  bool leads_back() const { return to <= from; }
};

/// The function itself, or a part of it that is called.
struct Routine {
  Both<Index> start;
  /// Its nodes are consecutive, and each comes after all that lead to it but by a loop.
  NodeIndex entry = 0;
  NodeIndex end = 0;
  bool has_unknown_callers = false;
};

struct PairedGraph {
  /// Consecutive instructions.
  struct Run {
    Index first;
    Index end;
  };

  /// Throws Difference if the two do not correspond.
  PairedGraph(const Subjects& subjects, Budget& budget);

  std::span<const Run> runs_of(const Edge& edge, Side side) const {
    return std::span(runs).subspan(edge.runs[side].first,
                                   edge.runs[side].second - edge.runs[side].first);
  }
  /// The header of the innermost loop that an edge is part of.
  NodeIndex loop_of(const Edge& edge) const;

  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<Run> runs;
  std::vector<Routine> routines;  // the first is the function itself
  /// Where the address of an instruction may lead: the old one's, and the new one's in its place.
  std::set<std::pair<Index, Index>> destinations;
};

}  // namespace unkern::proof
