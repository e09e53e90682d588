#include "target/nvidia/sass/warpgroups.h"

#include "analysis/forward.h"

namespace unkern::sass {
namespace {

using ir::Access;
using ir::Index;
using Event = Lifter::Kind::Event;

constexpr unsigned kGeneralRegisters = 256;
constexpr unsigned kKeptByHardware = 2;
constexpr unsigned kLeastBudget = 24;
constexpr unsigned kBudgetGranule = 8;
constexpr unsigned kMostGroups = 8;  // that a wait can leave in flight
constexpr unsigned kWarpgroupThreads = 128;

Event event_at(const ir::Function& function, Index index) {
  return Lifter::kind_of(function.instructions[index]).event;
}

bool is_general(const Access& access) {
  return access.first < kGeneralRegisters && access.slot != ir::kAssumed;
}

bool changes_budget(const ir::Instruction& instruction) {
  const Event event = Lifter::kind_of(instruction).event;
  return event == Event::kGrant || event == Event::kRelease;
}

bool has_warpgroups(const ir::Function& function) {
  return std::ranges::any_of(function.instructions, [](const ir::Instruction& instruction) {
    return Lifter::kind_of(instruction).is_warpgroup_product() || changes_budget(instruction);
  });
}

struct Warpgroup {
  std::map<Index, unsigned> in_flight;  // products, with the groups that were closed from each on
  ir::RegisterSet busy;                 // their registers
  ir::RegisterSet touched;              // since the last WARPGROUP.ARRIVE
  unsigned budget = kGeneralRegisters + kKeptByHardware;
  Index budget_from = ir::kNowhere;

  bool absorb(const Warpgroup& other) {
    const ir::RegisterSet had = touched;
    bool has_changed = (touched |= other.touched) != had || other.budget < budget;
    if (other.budget < budget) budget = other.budget, budget_from = other.budget_from;
    busy |= other.busy;
    for (const auto& [product, groups] : other.in_flight) {
      const auto [own, is_new] = in_flight.try_emplace(product, groups);
      has_changed |= is_new || groups < own->second;
      own->second = std::min(own->second, groups);
    }
    return has_changed;
  }

  void resume(const Warpgroup& at_call) {
    budget = at_call.budget, budget_from = at_call.budget_from;
  }

  void step(const ir::Function& function, Index index) {
    const ir::Instruction& instruction = function.instructions[index];
    const Event event = event_at(function, index);
    const auto add = [&](Index from, ir::RegisterSet& set) {
      for (const Access& access : function.accesses_of(function.instructions[from])) {
        if (is_general(access)) set.insert(access.first, access.count);
      }
    };
    if (Lifter::kind_of(instruction).is_warpgroup_product()) {
      in_flight[index] = 0;
      add(index, busy);
    } else {
      add(index, touched);
    }
    if (changes_budget(instruction) && (event == Event::kRelease || !instruction.is_conditional))
      budget = Lifter::number_in(instruction), budget_from = index;
    if (instruction.is_conditional) return;

    if (event == Event::kArrive) touched = {};
    if (event == Event::kLastProduct) {
      for (auto& [product, groups] : in_flight) groups = std::min(groups + 1, kMostGroups);
    }
    if (event != Event::kAwait) return;
    std::erase_if(in_flight,
                  [&](const auto& one) { return one.second > Lifter::number_in(instruction); });
    busy = {};
    for (const auto& [product, groups] : in_flight) add(product, busy);
  }
};

template <typename Visitor>
void for_each_warpgroup_state(const ir::Function& function, const Visitor& visit) {
  if (!has_warpgroups(function)) return;
  Warpgroup entry;
  entry.touched.insert(0, kGeneralRegisters);
  if (function.launch_registers && std::ranges::any_of(function.instructions, changes_budget))
    entry.budget = *function.launch_registers;
  const auto step = [&](Index index, Warpgroup& state) { state.step(function, index); };
  analysis::for_each_state(function, entry, step, visit);
}

class WarpgroupChecker {
 public:
  WarpgroupChecker(const ir::Function& function, const ir::Namer& name,
                   std::vector<ir::Finding>& findings)
      : function_(function), name_(name), findings_(findings) {}

  void operator()(Index index, const Warpgroup& state) const {
    const ir::Instruction& instruction = function_.instructions[index];
    if (changes_budget(instruction)) check_change(index, state);
    for (const Access& access : function_.accesses_of(instruction)) {
      if (!is_general(access)) continue;
      check_budget(index, access, state);
      if (state.busy.meets(access.first, access.count)) check_products(index, access, state);
      if (Lifter::kind_of(instruction).is_warpgroup_product()) check_arrival(index, access, state);
    }
  }

 private:
  // Products run in order, so one may add to the result of another.
  void check_products(Index index, const Access& access, const Warpgroup& state) const {
    const ir::Instruction& instruction = function_.instructions[index];
    const auto is_result = [&](const Access& own) { return own.writes && own.meets(access); };
    if (Lifter::kind_of(instruction).is_warpgroup_product() &&
        std::ranges::any_of(function_.accesses_of(instruction), is_result))
      return;
    for (const auto& [product, groups] : state.in_flight) {
      for (const Access& held : function_.accesses_of(function_.instructions[product])) {
        if (!held.meets(access) || (!held.writes && !access.writes)) continue;
        findings_.push_back(
            {index, product, "product-not-awaited",
             concat(function_.machine->name_of(std::max(held.first, access.first)), " is ",
                    access.writes ? "written" : "read", " while ", name_(product),
                    " may still use it; ",
                    groups == 0 ? "give that `gsb0`, and put `WARPGROUP.DEPBAR.LE gsb0, 0x0`"
                                : concat("put `WARPGROUP.DEPBAR.LE gsb0, ", Hex{groups - 1}, "`"),
                    " before this")});
        return;
      }
    }
  }

  void check_arrival(Index index, const Access& access, const Warpgroup& state) const {
    const unsigned end = access.first + access.count;
    const unsigned id = state.touched.next(true, access.first, end);
    if (id == end) return;
    findings_.push_back(
        {index, index, "missing-arrive",
         concat("no `WARPGROUP.ARRIVE` has come since ", function_.machine->name_of(id),
                " was last used; put one before this")});
  }

  void check_budget(Index index, const Access& access, const Warpgroup& state) const {
    const unsigned owned = state.budget - std::min(state.budget, kKeptByHardware);
    const unsigned end = access.first + access.count;
    if (end <= owned) return;
    const bool is_initial = state.budget_from == ir::kNowhere;
    findings_.push_back(
        {index, is_initial ? index : state.budget_from, "register-budget",
         concat(function_.machine->name_of(end - 1), " is past the ", state.budget,
                " registers that the warp owns ",
                is_initial ? "from its launch" : "after " + name_(state.budget_from),
                ", of which the hardware keeps two; use one below R", owned),
         end - owned});
  }

  void check_change(Index index, const Warpgroup& state) const {
    const unsigned wanted = Lifter::number_in(function_.instructions[index]);
    const auto add = [&](const auto&... pieces) {
      findings_.push_back({index, index, "register-budget", concat(pieces...)});
    };
    if (wanted % kBudgetGranule != 0 || wanted < kLeastBudget || wanted > kGeneralRegisters) {
      add("a budget is a multiple of ", kBudgetGranule, " from ", kLeastBudget, " to ",
          kGeneralRegisters, ", and this is ", wanted);
    } else if (event_at(function_, index) == Event::kRelease && wanted > state.budget) {
      add("this gives registers back down to ", wanted, ", and the warp owns only ", state.budget);
    }
  }

  const ir::Function& function_;
  const ir::Namer& name_;
  std::vector<ir::Finding>& findings_;
};

/// The budgets that a warpgroup may end up with. The first is that of the launch.
struct Budgets {
  explicit Budgets(const ir::Function& function)
      : sizes{function.launch_registers.value_or(0)}, places{ir::kNowhere} {
    for (Index i = 0; i < function.instructions.size(); ++i) {
      if (!changes_budget(function.instructions[i])) continue;
      places.push_back(i);
      sizes.push_back(Lifter::number_in(function.instructions[i]));
      events.push_back(event_at(function, i));
    }
  }

  /// What the largest lacks, even if all the other warpgroups take the smallest.
  int least_missing(unsigned warpgroups) const {
    const auto launch = static_cast<int>(sizes[0]);
    const int given = launch - static_cast<int>(std::ranges::min(sizes));
    return static_cast<int>(std::ranges::max(sizes)) - launch -
           (static_cast<int>(warpgroups) - 1) * given;
  }
  Index place_of_largest() const { return places[std::ranges::max_element(sizes) - sizes.begin()]; }

  /// What is left in the pool, or is missing from it, if so many warpgroups take each.
  int left_by(std::span<const unsigned> takers) const {
    int left = 0;
    for (std::size_t i = 0; i < takers.size(); ++i)
      left +=
          static_cast<int>(takers[i]) * (static_cast<int>(sizes[0]) - static_cast<int>(sizes[i]));
    return left;
  }

  std::vector<unsigned> sizes;
  std::vector<Index> places;  // that set each; kNowhere for the launch
  std::vector<Event> events;  // of all but the first
};

template <typename Visitor>
void for_each_division(unsigned warpgroups, std::vector<unsigned>& takers, std::size_t from,
                       const Visitor& visit) {
  if (warpgroups == 0) return visit();
  for (std::size_t i = from; i < takers.size(); ++i) {
    ++takers[i];
    for_each_division(warpgroups - 1, takers, i, visit);
    --takers[i];
  }
}

// What the warpgroups that took each of the old budgets get, after changes were added or deleted.
Budgets follow_budgets(const Budgets& had, const ir::Function& fresh,
                       std::span<const Index> old_indices) {
  std::vector<Index> earlier(fresh.instructions.size(), ir::kNowhere);  // the change in force
  for_each_warpgroup_state(
      fresh, [&](Index index, const Warpgroup& state) { earlier[index] = state.budget_from; });
  Budgets now = had;
  for (std::size_t i = 1; i < had.places.size(); ++i) {
    const auto kept = std::ranges::find_if(
        old_indices, [&](Index was) { return was != ir::kNowhere && was >= had.places[i]; });
    const Index index = kept - old_indices.begin();
    now.places[i] = kept == old_indices.end() ? ir::kNowhere
                    : *kept == had.places[i]  ? index
                                              : earlier[index];
  }
  const auto size_at = [&](Index place) -> unsigned {
    return place == ir::kNowhere ? fresh.launch_registers.value_or(0)
                                 : Lifter::number_in(fresh.instructions[place]);
  };
  // A warpgroup that has grown needs all of that at once, even if it gives some back later.
  for (Index added = 0; added < fresh.instructions.size(); ++added) {
    if (old_indices[added] != ir::kNowhere || !changes_budget(fresh.instructions[added]) ||
        std::ranges::count(now.places, added) != 0)
      continue;
    for (Index& place : now.places) {
      if (place == earlier[added] &&
          (size_at(added) > size_at(place) || size_at(place) <= size_at(ir::kNowhere)))
        place = added;
    }
  }
  std::ranges::transform(now.places, now.sizes.begin(), size_at);
  now.sizes[0] = size_at(ir::kNowhere);
  return now;
}

ir::Finding overdraft(Index place, unsigned warpgroups, int missing) {
  return {place, place, "register-budget",
          concat("the block's ", warpgroups, " warpgroups would ask for ", missing,
                 " more registers a lane than they give back, and wait for ever")};
}

// `now` has a budget for each that the old code `had`.
std::optional<ir::Finding> find_overdraft(const Budgets& had, const Budgets& now,
                                          unsigned warpgroups) {
  std::optional<std::pair<int, int>> best;  // what was left, and is missing now
  std::vector<unsigned> takers(had.sizes.size());
  for_each_division(warpgroups, takers, 0, [&] {
    const auto grows = [&](std::size_t i) { return takers[i] != 0 && had.sizes[i] > had.sizes[0]; };
    const std::pair own(had.left_by(takers), -now.left_by(takers));
    for (std::size_t i = 0; i < takers.size() && own.first >= 0; ++i) {
      if (grows(i)) best = std::min(best.value_or(own), own);
    }
  });
  if (!best || best->second <= 0) return {};
  // The first that has changed is to blame. If that has no line, it is the one that would wait.
  Index place = now.place_of_largest();
  for (std::size_t i = now.sizes.size(); i-- > 1;) {
    if (now.sizes[i] != had.sizes[i] && now.places[i] != ir::kNowhere) place = now.places[i];
  }
  return overdraft(place, warpgroups, best->second);
}

}  // namespace

void check_warpgroups(const ir::Function& function, const ir::Namer& name,
                      std::vector<ir::Finding>& findings) {
  for_each_warpgroup_state(function, WarpgroupChecker(function, name, findings));
}

// Between an arrival and a product that only writes its result, that is dead and still not to be
// had.
void withhold_for_warpgroups(const ir::Function& function, ir::Restrictions& restrictions) {
  if (!has_warpgroups(function)) return;
  std::vector<ir::RegisterSet> coming(function.instructions.size() + 1);
  for (Index i = function.instructions.size(); i-- > 0;) {
    if (i + 1 == function.instructions.size() || event_at(function, i + 1) != Event::kArrive)
      coming[i] = coming[i + 1];
    if (!Lifter::kind_of(function.instructions[i]).is_warpgroup_product()) continue;
    for (const Access& access : function.accesses_of(function.instructions[i])) {
      if (is_general(access)) coming[i].insert(access.first, access.count);
    }
  }
  for_each_warpgroup_state(function, [&](Index index, const Warpgroup& state) {
    const ir::Instruction& instruction = function.instructions[index];
    const unsigned budget = changes_budget(instruction)
                                ? std::min(state.budget, Lifter::number_in(instruction))
                                : state.budget;
    const unsigned owned = std::min(budget - std::min(budget, kKeptByHardware), kGeneralRegisters);
    ir::RegisterSet withheld = state.busy;
    withheld.insert(owned, kGeneralRegisters - owned);
    withheld |= coming[index];
    restrictions.withhold(index, withheld);
  });
}

// Which warpgroup takes which way is decided at run time. Compilers leave little in the pool, so
// the divisions that leave the least of it are taken to be the ones that are meant.
std::optional<ir::Finding> check_pool(const ir::Function& old, const ir::Function& fresh,
                                      std::span<const Index> old_indices, std::uint64_t threads) {
  constexpr unsigned kRegistersOfBlock = 64 << 10;
  constexpr std::size_t kMostBudgets = 12;
  const Budgets had(old);
  const Budgets listed(fresh);
  if (listed.sizes == had.sizes || listed.events.empty() || had.sizes.size() > kMostBudgets ||
      had.sizes[0] == 0)
    return {};
  const auto warpgroups = static_cast<unsigned>(
      std::min<std::uint64_t>(threads != 0 ? threads : kRegistersOfBlock / had.sizes[0], 1024) /
      kWarpgroupThreads);
  auto found = find_overdraft(
      had, had.events == listed.events ? listed : follow_budgets(had, fresh, old_indices),
      warpgroups);
  const int missing = listed.least_missing(warpgroups);
  if (found || warpgroups == 0 || missing <= std::max(had.least_missing(warpgroups), 0))
    return found;
  return overdraft(listed.place_of_largest(), warpgroups, missing);
}

}  // namespace unkern::sass
