// Instructions that go together. A soft clause is any run of memory instructions, which XNACK may
// replay as a whole. A hard clause is what an s_clause announces. An s_delay_alu is only a hint,
// but it too speaks of the instructions behind it by their places.

#include "target/amdgpu/gcn/hazard_scan.h"

namespace unkern::gcn::hazards {
namespace {

bool is_nop(const Line& line) { return line.text.starts_with("s_nop"); }

bool names_a0(const Scan& scan) {
  return scan.function.everything.contains(ids::kAgprs) &&
         std::ranges::count(scan.function.accesses, ids::kAgprs, &Access::first) != 0;
}

// Whether one of them writes what one of them reads.
bool overwrite_a_source(const Scan& scan, Index first, Index end) {
  for (Index writer = first; writer < end; ++writer) {
    for (const Access& result : scan.accesses(writer)) {
      for (Index reader = first; reader < end && result.writes; ++reader) {
        for (const Access& source : scan.accesses(reader)) {
          if (source.meets(result) && source.slot != ir::kAssumed &&
              (!source.writes || scan.has(reader, kTied)))
            return true;
        }
      }
    }
  }
  return false;
}

// Those of one hard clause must be the same in this. It is zero for one that cannot be in any.
Traits clause_type_of(const Scan& scan, Index index) {
  const Traits traits = scan.traits(index);
  if ((traits & kGds) != 0) return 0;
  if ((traits & kVmem) == 0) return traits & (kSmem | kLds | kValu);
  return traits &
         (scan.is(kGfx10 | kGfx1250) ? kVmem | kFlat : kVmem | kFlat | kImage | kWritesMemory);
}

// LLVM puts its workarounds into clauses, and on gfx1250 its changes of bank.
bool is_passed_over(const Scan& scan, Traits traits) {
  return (traits & (kDelay | kAluWaits | kRaw)) != 0 ||
         (scan.is(kGfx1010) && (traits & kWaitsForStores) != 0);
}

Index end_of_clause(const Scan& scan, Index clause) {
  return std::min(clause + 2 + (scan.immediate(clause) & 63), scan.size());
}

// A clause of one instruction is none.
std::string clause_up_to(const Scan& scan, Index clause, Index end) {
  return end < clause + 3
             ? "s_nop 0"
             : concat("s_clause ", Hex{(scan.immediate(clause) & ~63U) | (end - clause - 2)});
}

void check_hard_clause(Scan& scan, Index clause) {
  Traits type = 0;
  for (Index i = clause + 1; i < end_of_clause(scan, clause); ++i) {
    const Lifter::Kind& kind = scan.kind(i);
    if (is_passed_over(scan, kind.traits) ||
        (type != 0 && (kind.idles || kind.indexing == Lifter::Indexing::kNumber)))
      continue;
    if (type == 0) type = clause_type_of(scan, i);
    if (type != 0 && clause_type_of(scan, i) == type) continue;
    // An s_nop at the start is allowed in no manual, but neither is it known to do harm.
    return scan.demand({clause, i, "broken-clause", 1, !kind.idles}, [&] {
      const std::string shorter = clause_up_to(scan, clause, i);
      return Remedy{
          .cause = concat(scan.name_of(i), " cannot be part of this clause"),
          .replacement = shorter,
          .advice = i < clause + 3 ? "delete this line" : concat("write `", shorter, "`")};
    });
  }
}

// What goes before the first instruction that it speaks of goes before itself instead.
void hoist_lines(Scan& scan, Index announcer) {
  const auto first = scan.remedies.find(announcer + 1);
  if (first == scan.remedies.end() || first->second.before.empty() ||
      scan.function.block_of(announcer) != scan.function.block_of(announcer + 1))
    return;
  std::ranges::move(std::exchange(first->second.before, {}),
                    std::back_inserter(scan.remedies[announcer].before));
}

std::size_t count_lines_between(const Scan& scan, Index first, Index second) {
  std::size_t count = 0;
  for (auto one = scan.remedies.lower_bound(first); one != scan.remedies.upper_bound(second); ++one)
    count += (one->first != first ? one->second.before.size() : 0) +
             (one->first != second ? one->second.behind.size() : 0);
  return count;
}

void shorten_clause(Scan& scan, Index clause) {
  const auto may_stay = [](const Line& line) {
    return is_nop(line) || (line.traits & kAluWaits) != 0;
  };
  for (Index i = clause + 1; i < end_of_clause(scan, clause); ++i) {
    if (std::ranges::all_of(scan.lines_before(i), may_stay)) continue;
    scan.remedies[clause].replacement = clause_up_to(scan, clause, i);
    return;
  }
}

// The second half of the hint is for an instruction up to 5 behind the first.
void stretch_delay(Scan& scan, Index delay) {
  constexpr unsigned kFirstHalf = 0xf, kSkipShift = 4, kLongestSkip = 5;
  const unsigned hint = scan.immediate(delay);
  const unsigned skip = hint >> kSkipShift & 7;
  const unsigned more = count_lines_between(scan, delay + 1, delay + 1 + skip);
  if (skip == 0 || more == 0) return;
  scan.remedies[delay].replacement =
      concat("s_delay_alu ",
             Hex{skip + more <= kLongestSkip ? hint + (more << kSkipShift) : hint & kFirstHalf});
}

}  // namespace

void check_soft_clause(Scan& scan, Index index) {
  const Traits unit = scan.traits(index) & (scan.is(kGcn) ? kSmem | kVmem : kSmem);
  if (!scan.may_replay() || unit == 0) return;
  // LLVM looks back as far as its longest rule for the function reaches.
  constexpr Index kReach = 5, kReachWithAgprs = 19;

  Index first = index;
  Index writer = kNowhere;
  while (first != 0 && scan.has(first - 1, unit) && index - first < kReachWithAgprs &&
         std::ranges::none_of(scan.lines_before(first), is_nop)) {
    --first;
    if (scan.kind(first).results != 0 && writer == kNowhere) writer = first;
  }
  const auto is_hazard = [&](Index start) {
    return writer != kNowhere && writer >= start &&
           (scan.has(index, kWritesMemory) || overwrite_a_source(scan, start, index + 1));
  };
  if (!is_hazard(first) ||
      (index - first > kReach && !is_hazard(index - kReach) && !names_a0(scan)))
    return;
  scan.demand({index, writer, kMissingWaitStates}, [&] {
    return Remedy{concat("XNACK may replay this along with ", scan.name_of(writer),
                         ", after their sources have changed"),
                  {{"s_nop 0"}}};
  });
}

void check_hard_clauses(Scan& scan) {
  for (Index i = 0; i < scan.size() && scan.has_any(kClause); ++i) {
    if (scan.has(i, kClause)) check_hard_clause(scan, i);
  }
}

void make_room_for_remedies(Scan& scan) {
  for (Index i = scan.size(); i-- > 0 && !scan.remedies.empty();) {
    if (scan.has(i, kClause | kDelay)) hoist_lines(scan, i);
    if (scan.has(i, kClause)) shorten_clause(scan, i);
    if (scan.has(i, kDelay)) stretch_delay(scan, i);
  }
}

}  // namespace unkern::gcn::hazards
