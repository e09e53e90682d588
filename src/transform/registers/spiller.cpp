#include "transform/registers/spiller.h"

#include <set>

#include "analysis/blocks.h"

namespace unkern::transform {
namespace {

using Role = Virtual::Role;

constexpr unsigned kLanes = 32;  // that every wave has

std::string fill(std::string_view pattern, std::initializer_list<std::string_view> values) {
  std::string text;
  while (!pattern.empty()) {
    text += take_until(pattern, '{');
    if (!pattern.empty()) text += values.begin()[take_until(pattern, '}')[0] - '0'];
  }
  return text;
}

void append(NewLines& lines, NewLines more) { std::ranges::move(more, std::back_inserter(lines)); }

}  // namespace

void Spiller::preserve(Interval interval, const ir::RegisterSet& registers) {
  NewLines saves;
  NewLines restores;
  for (const ir::RegisterClass& kind : code_.rules().classes()) {
    for (ir::Register id = kind.first; kind.has(id); ++id) {
      if (!registers.contains(id)) continue;
      const std::string name = code_.function().machine->name_of(id);
      if (kind.copy.empty()) {
        const Home home = make_home(kind, 1);
        const Transfer transfer{name, 0};
        append(saves, lines_for(home, {&transfer, 1}, true, 0, false));
        append(restores, lines_for(home, {&transfer, 1}, false, 0, true));
        continue;
      }
      const std::string keeper =
          code_.virtuals()[code_.virtuals().make(kind, 1, Role::kKeeper)].name;
      saves.push_back(
          {.text = fill(kind.copy, {keeper, name}), .starts_value = true, .copied = name});
      restores.push_back({.text = fill(kind.copy, {name, keeper}), .copied = name});
    }
  }
  if (!saves.empty()) code_.wrap(interval, std::move(saves), std::move(restores));
}

Spiller::Home Spiller::make_home(const ir::RegisterClass& kind, unsigned width,
                                 std::span<const Interval> intervals,
                                 std::span<const Index> places) {
  Home home{kind};
  Virtuals& virtuals = code_.virtuals();
  if (!kind.home.empty()) {
    home.keeper =
        virtuals.make(*virtuals.class_named(kind.home),
                      kind.is_kept_in_lanes() ? (width - 1) / kLanes + 1 : width, Role::kKeeper);
    return home;
  }
  home.area = frame_.area_for(intervals, places, code_.place_of(places[0]));
  while (home.words.size() < width) home.words.push_back(take_word(home.area, intervals));
  return home;
}

unsigned Spiller::take_word(std::size_t area, std::span<const Interval> intervals) {
  std::vector<std::map<Index, Index>>& words = taken_[area];
  auto word = std::ranges::find_if(words, [&](const std::map<Index, Index>& firsts_by_end) {
    return std::ranges::none_of(intervals, [&](Interval interval) {
      const auto next = firsts_by_end.upper_bound(interval.first);
      return next != firsts_by_end.end() && next->second < interval.end;
    });
  });
  if (word == words.end()) word = words.emplace(word), ++words_[area];
  for (const Interval interval : intervals) word->emplace(interval.end, interval.first);
  return words_[area] - (words.end() - word);
}

NewLines Spiller::lines_for(const Home& home, std::span<const Transfer> transfers, bool saves,
                            Index place, bool follows) const {
  NewLines lines;
  for (const auto& [name, element] : transfers) {
    if (home.keeper == kNowhere) {
      lines.push_back({frame_.access(home.area, home.words[element], name, saves, place, follows)});
      continue;
    }
    const bool has_lanes = home.kind.is_kept_in_lanes();
    const std::string keeper =
        code_.virtuals()[home.keeper].element(has_lanes ? element / kLanes : element);
    lines.push_back({fill(saves ? home.kind.save : home.kind.restore,
                          {name, keeper, concat(element % kLanes)})});
  }
  return lines;
}

NewLines Spiller::in_all_lanes(NewLines lines) {
  if (lines.empty()) return lines;
  const auto [keeper, width, begin, end] = code_.rules().whole_wave(code_.function());
  Virtuals& virtuals = code_.virtuals();
  const std::string& mask =
      virtuals[virtuals.make(*virtuals.class_named(keeper), width, Role::kTemporary)].name;
  lines.insert(lines.begin(), {.text = fill(begin, {mask}), .keeps_lanes = true});
  lines.push_back({.text = fill(end, {mask}), .keeps_lanes = true});
  return lines;
}

// Spills come first, since their lines belong closest to the instruction.
void Spiller::carry_out(Assignment assignment) {
  taken_ = {};
  for (const LiveRange* range : assignment.left_over) spill(*range);
  std::ranges::stable_sort(assignment.loans, {}, [](const Loan& loan) {
    return loan.interval.end - loan.interval.first;
  });
  for (const Loan& loan : assignment.loans) lend(loan);
}

void Spiller::spill(const LiveRange& range) {
  std::vector<Index> places;
  for (const Use* use : range.uses) places.push_back(use->at);
  const Home home =
      make_home(*code_.virtuals()[range.id].kind, range.width(), range.intervals, places);
  for (std::span rest = range.uses; !rest.empty();) {
    const auto is_elsewhere = [&](const Use* use) { return use->at != rest[0]->at; };
    const std::size_t count = std::ranges::find_if(rest, is_elsewhere) - rest.begin();
    spill_at(range, home, rest.first(count));
    rest = rest.subspan(count);
  }
}

// The line gets a temporary in place of the range. A write that may leave some of the old value
// needs that loaded first.
void Spiller::spill_at(const LiveRange& range, const Home& home, std::span<const Use* const> uses) {
  const Index at = uses[0]->at;
  const ir::Instruction& instruction = code_.function().instructions[at];
  const bool saves = uses[0]->access.writes;
  const NewLine* added = code_.line_of(at)->added;
  if (added != nullptr && !added->copied.empty()) {
    const Transfer transfer{added->copied, 0};
    NewLines lines = lines_for(home, {&transfer, 1}, saves, at, false);
    lines[0].starts_value = saves;
    code_.insert_before(at, std::move(lines));
    return code_.remove(at);
  }

  const bool is_of_all_lanes =
      code_.function().per_lane.contains(home.kind.first) &&
      (code_.rules().touches_idle_lanes(instruction) || code_.virtuals()[range.id].needs_all_lanes);
  const ir::Function& function = code_.function();
  const bool is_first = (added != nullptr && added->starts_value) ||
                        (function.blocks[function.block_of(at)].first != at &&
                         std::ranges::binary_search(range.intervals, at, {}, &Interval::first));
  const bool keeps_old = !is_first && (instruction.is_conditional || is_of_all_lanes);
  std::set<unsigned> loaded;
  std::set<unsigned> stored;
  for (const Use* use : uses) {
    const ir::Access& access = use->access;
    for (unsigned element = access.first; element < access.first + access.count; ++element) {
      if (!access.writes || access.is_partial || keeps_old) loaded.insert(element);
      if (access.writes) stored.insert(element);
    }
  }
  if (!stored.empty() && analysis::ends_block(instruction))
    blame(code_.place_of(at), "no register is free for the result of this jump");

  Virtuals& virtuals = code_.virtuals();
  Virtual& temporary =
      virtuals[virtuals.make(home.kind, virtuals[range.id].width, Role::kTemporary)];
  temporary.needs_all_lanes = is_of_all_lanes;
  for (const Use* use : uses) {
    const Mention& mention = code_.mention(*use);
    code_.rename(*use, concat(temporary.name, "[", mention.element, ":",
                              mention.element + mention.count - 1, "]"));
  }
  for (const bool stores : {false, true}) {
    std::vector<Transfer> transfers;
    for (const unsigned element : stores ? stored : loaded)
      transfers.push_back({temporary.element(element), element - range.first});
    NewLines lines = lines_for(home, transfers, stores, at, stores);
    for (NewLine& line : lines) line.starts_value = !stores;
    if (is_of_all_lanes) lines = in_all_lanes(std::move(lines));
    stores ? code_.insert_after(at, std::move(lines)) : code_.insert_before(at, std::move(lines));
  }
}

void Spiller::lend(const Loan& loan) {
  const Virtuals& virtuals = code_.virtuals();
  for (const Use* use : loan.range->uses) {
    const Mention& mention = code_.mention(*use);
    code_.rename(*use, virtuals.physical_name(mention));
  }
  std::vector<Transfer> transfers;
  loan.saved.for_each([&](ir::Register id) {
    transfers.push_back(
        {code_.function().machine->name_of(id), static_cast<unsigned>(transfers.size())});
  });
  if (transfers.empty()) return;
  const Interval interval = loan.interval;
  const Home home =
      make_home(*virtuals[loan.range->id].kind, transfers.size(), {&interval, 1}, loan.ends());
  NewLines saves = lines_for(home, transfers, true, interval.first, false);
  NewLines restores = lines_for(home, transfers, false, interval.end - 1, true);
  for (std::size_t i = 0; i < saves.size(); i += kLanes) saves[i].starts_value = true;
  if (loan.is_of_all_lanes) {
    saves = in_all_lanes(std::move(saves));
    restores = in_all_lanes(std::move(restores));
  }
  code_.wrap(interval, std::move(saves), std::move(restores));
}

}  // namespace unkern::transform
