#include "analysis/proof/warp_registers.h"

#include <set>

#include "ir/target.h"
#include "support/text.h"

namespace unkern::proof {
namespace {

using ir::RegisterSet;

/// One stretch, by its place among those of each side.
using Twin = Both<std::uint32_t>;

class Finder {
 public:
  Finder(const Subjects& subjects, const PairedGraph& graph, const Trace& trace,
         const Colours& colours, const Equality& equality)
      : subjects_(subjects),
        graph_(graph),
        trace_(trace),
        colours_(colours),
        equality_(equality),
        count_(trace.warp_registers.size()),
        first_{trace.paths[kOld][0].stretches.first, trace.paths[kNew][0].stretches.first} {}

  std::vector<TwinValues> run() && {
    std::vector<Twin> all;
    for (EdgeIndex edge = 0; edge < graph_.edges.size(); ++edge) {
      const Trace::Range old = trace_.paths[kOld][edge].stretches;
      for (std::uint32_t i = 0; i < old.size(); ++i)
        all.push_back({old.first + i, trace_.paths[kNew][edge].stretches.first + i});
    }
    for (const Side side : kSides) find_live(side);
    // Most edits leave these registers alone, and then it does not matter where threads part.
    if (!find_lonely(kSides, all)) return std::move(found_);
    found_.clear();
    for (const Side& side : kSides) {
      for (const auto& [number, region] : divergent_regions(side, all)) {
        if (const auto place = find_lonely({&side, 1}, region)) blame(side, region, *place);
      }
    }
    return std::move(found_);
  }

 private:
  // A callee, and whoever a function returns to, may need any of them.
  void find_live(Side side) {
    const std::vector<Stretch>& stretches = trace_.stretches[side];
    std::vector<RegisterSet>& live = live_[side];
    live.resize(stretches.size());
    std::set<NodeIndex, std::greater<>> open;
    const auto visit = [&](NodeIndex from) {
      const Node& node = graph_.nodes[from];
      bool has_changed = false;
      for (EdgeIndex edge = node.first_out; edge < node.end_out; ++edge) {
        const Node& to = graph_.nodes[graph_.edges[edge].to];
        RegisterSet needed;
        if (to.kind == Node::Kind::kCall || to.kind == Node::Kind::kReturn)
          needed = exposed_anywhere(side);
        for (EdgeIndex out = to.first_out; out < to.end_out; ++out)
          needed |= live[trace_.paths[side][out].stretches.first];
        const auto [first, end] = trace_.paths[side][edge].stretches;
        for (std::uint32_t i = end; i-- > first;) {
          (needed -= stretches[i].written) |= stretches[i].exposed;
          has_changed |= std::exchange(live[i], needed) != needed;
        }
      }
      return has_changed;
    };
    // One sweep settles all but what loops carry.
    for (NodeIndex node = graph_.nodes.size(); node-- > 0;) {
      if (!visit(node)) continue;
      for (const EdgeIndex in : graph_.nodes[node].in) {
        if (graph_.edges[in].leads_back()) open.insert(graph_.edges[in].from);
      }
    }
    while (!open.empty()) {
      const NodeIndex node = open.extract(open.begin()).value();
      if (!visit(node)) continue;
      for (const EdgeIndex in : graph_.nodes[node].in) open.insert(graph_.edges[in].from);
    }
  }

  const RegisterSet& exposed_anywhere(Side side) {
    if (exposed_[side]) return *exposed_[side];
    RegisterSet& all = exposed_[side].emplace();
    for (const Stretch& stretch : trace_.stretches[side]) all |= stretch.exposed;
    return all;
  }

  std::map<std::uint32_t, std::vector<Twin>> divergent_regions(Side side,
                                                               std::span<const Twin> all) const {
    const ir::Function& function = subjects_[side].function;
    const std::vector<std::uint32_t> by_block =
        function.target->restrictions_of(function, ir::Branches::kOnValuesThatDiffer)
            .divergent_regions;
    std::map<std::uint32_t, std::vector<Twin>> regions;
    for (const Twin& twin : all) {
      const Stretch& stretch = trace_.stretches[side][twin[side]];
      const auto runs = graph_.runs_of(graph_.edges[stretch.edge], side);
      for (std::uint32_t run = stretch.first_run; run <= stretch.last_run && run < runs.size();
           ++run) {
        const std::uint32_t region =
            by_block.empty() ? 0 : by_block[function.block_of(runs[run].first)];
        if (region != kNowhere && (regions[region].empty() || regions[region].back() != twin))
          regions[region].push_back(twin);
      }
    }
    return regions;
  }

  Value value_at(Side side, const Twin& twin, ir::Register place, bool at_end) const {
    const std::size_t first = trace_.stretches[side][twin[side]].values;
    return trace_.values.resolve(
        trace_.warp_values[first + (at_end ? trace_.warp_registers.size() : 0) + place]);
  }

  // For each register, a hash of where it is written and where it is needed, and of its values.
  std::vector<std::uint64_t> describe(Side side, std::span<const Twin> region) const {
    std::vector<std::uint64_t> hashes(trace_.warp_registers.size());
    for (const Twin& twin : region) {
      for (const bool at_end : {false, true}) {
        const RegisterSet& set =
            at_end ? trace_.stretches[side][twin[side]].written : live_[side][twin[side]];
        set.for_each([&](ir::Register place) {
          hashes[place] +=
              mix(2 * twin[kOld] + at_end, colours_[value_at(side, twin, place, at_end)]);
        });
      }
    }
    return hashes;
  }

  // What a register of the original holds at the start can equal only one thing. So among those
  // that look alike, the twin is one that it has been paired with, or else one that is still
  // single.
  std::optional<Both<ir::Register>> find_twin(Side side, ir::Register place,
                                              const Both<std::vector<std::uint64_t>>& hashes) {
    std::optional<Both<ir::Register>> found;
    std::array<bool, 4> best{};
    for (ir::Register other = 0; other < count_; ++other) {
      if (hashes[1 - side][other] != hashes[side][place]) continue;
      const Both<ir::Register> places =
          side == kOld ? Both<ir::Register>{place, other} : Both<ir::Register>{other, place};
      const std::array merits = {
          equality_.has_chosen({value_at(kOld, first_, places[kOld], false),
                                value_at(kNew, first_, places[kNew], false)}),
          pairs_.contains(places), !paired_[1 - side].contains(other), other == place};
      if (!found || merits > best) found = places;
      best = std::max(best, merits);
    }
    if (!found) return {};
    pairs_.insert(*found);
    for (const Side own : kSides) paired_[own].insert((*found)[own]);
    return found;
  }

  // Returns a register of those sides that has no twin there. Adds the values of those that have.
  std::optional<ir::Register> find_lonely(std::span<const Side> sides,
                                          std::span<const Twin> region) {
    const Both<std::vector<std::uint64_t>> hashes = {describe(kOld, region),
                                                     describe(kNew, region)};
    Both<RegisterSet> done;
    for (const Side side : sides) {
      RegisterSet contested;
      RegisterSet needed;
      for (const Twin& twin : region) {
        contested |= trace_.stretches[side][twin[side]].written;
        needed |= live_[side][twin[side]];
      }
      (contested &= needed) -= done[side];
      for (ir::Register place = 0; place < count_; ++place) {
        if (!contested.contains(place)) continue;
        const auto places = find_twin(side, place, hashes);
        if (!places || !add_values(region, *places)) return place;
        for (const Side own : kSides) done[own].insert((*places)[own]);
      }
    }
    return {};
  }

  bool add_values(std::span<const Twin> region, Both<ir::Register> places) {
    Both<Value> last{};
    for (const Twin& twin : region) {
      const auto is_written = [&](Side side) {
        return trace_.stretches[side][twin[side]].written.contains(places[side]);
      };
      const auto is_live = [&](Side side) {
        return live_[side][twin[side]].contains(places[side]);
      };
      if (is_written(kOld) != is_written(kNew)) return false;
      for (const bool at_end : {false, true}) {
        if (at_end ? !is_written(kOld) : !is_live(kOld) && !is_live(kNew)) continue;
        const Both<Value> values = {value_at(kOld, twin, places[kOld], at_end),
                                    value_at(kNew, twin, places[kNew], at_end)};
        const auto is_undefined = [&](Value value) {
          return trace_.values[value].kind == Term::Kind::kUndefined;
        };
        if (std::exchange(last, values) != values && !std::ranges::all_of(values, is_undefined))
          found_.push_back({values, trace_.stretches[kNew][twin[kNew]].start,
                            trace_.warp_registers[places[kNew]]});
      }
    }
    return true;
  }

  // The write to blame is one that the other function lacks, if there is any.
  [[noreturn]] void blame(Side side, std::span<const Twin> region, ir::Register place) const {
    const auto writes = [&](Side own, const Twin& twin) {
      return trace_.stretches[own][twin[own]].written.contains(place);
    };
    auto twin = std::ranges::find_if(
        region, [&](const Twin& one) { return writes(kOld, one) != writes(kNew, one); });
    if (twin == region.end())
      twin = std::ranges::find_if(region, [&](const Twin& one) { return writes(side, one); });
    blame_warp_register(subjects_[kNew], trace_.stretches[kNew][(*twin)[kNew]].start,
                        trace_.warp_registers[place]);
  }

  const Subjects& subjects_;
  const PairedGraph& graph_;
  const Trace& trace_;
  const Colours& colours_;
  const Equality& equality_;
  const ir::Register count_;  // of the registers that belong to the warp
  const Twin first_;
  Both<std::vector<RegisterSet>> live_;  // where each stretch starts
  Both<std::optional<RegisterSet>> exposed_;
  std::set<Both<ir::Register>> pairs_;
  Both<RegisterSet> paired_;
  std::vector<TwinValues> found_;
};

}  // namespace

std::vector<TwinValues> find_twin_values(const Subjects& subjects, const PairedGraph& graph,
                                         const Trace& trace, const Colours& colours,
                                         const Equality& equality) {
  if (trace.warp_registers.empty()) return {};
  return Finder(subjects, graph, trace, colours, equality).run();
}

void blame_warp_register(const Subject& fresh, Index at, ir::Register id) {
  const ir::Function& function = fresh.function;
  at = std::min<Index>(at, function.instructions.size() - 1);
  for (Index i = at; i < function.blocks[function.block_of(at)].end; ++i) {
    if (std::ranges::count(fresh.semantics.results_of(fresh.statement(i)), id) == 0) continue;
    at = i;
    break;
  }
  throw Difference{
      at, concat(function.machine->name_of(id), " belongs to the whole warp, and at ",
                 fresh.place(at), " threads on another path may find another value in it")};
}

}  // namespace unkern::proof
