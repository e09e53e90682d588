// The program counter is followed along every path, until it has been added to or overwritten.
// Compilers add a literal to each half. Tensile works a distance out first, and may test its sign:
//
//   s_getpc_b64 s[4:5]               s_getpc_b64 s[4:5]
//   s_add_u32   s4, s4, LOW          s_add_i32   s6, DISTANCE, 4
//   s_addc_u32  s5, s5, HIGH         s_abs_i32   s6, s6
//                                    s_sub_u32   s4, s4, s6
//                                    s_subb_u32  s5, s5, 0
//
// The counter itself is right wherever the code lies, so it may be copied, jumped to or prefetched
// from. So is its upper half, with which PAL completes its pointers. Any other use is a doubt.
//
// Which literals are found does not depend on their values, since the assembler asks while they are
// still zero.

#include "target/amdgpu/code_object/sums.h"

#include <set>

namespace unkern::amdgpu {
namespace {

/// A literal or an inline constant, and what has been done to it.
struct Distance {
  std::uint64_t instruction = 0;
  std::uint64_t field = 0;  // none for an inline constant
  std::int64_t number = 0;
  std::int64_t bias = 0;
  bool is_absolute = false;
  bool is_subtracted = false;
  bool is_shared = false;  // other paths run through its instruction too

  std::int64_t signed_value() const { return static_cast<std::int32_t>(number + bias); }
  std::uint32_t value() const { return is_absolute ? std::abs(signed_value()) : signed_value(); }
  auto operator<=>(const Distance&) const = default;
};

struct Held {
  enum Kind : std::uint8_t {
    kCounter,  // its lower half
    kCounterHigh,
    kDistance,
    kSignTest,  // in scc; `fact` is its outcome
    kCarry,     // in scc; `fact` is the offset of the addition
    kSum,       // of the lower halves; `fact` is that offset too
    kAddress,   // in this register and the next; `fact` is its index among those found
  };

  Kind kind;
  std::uint64_t fact = 0;
  Distance distance;

  /// Whether it must be followed to its end.
  bool is_open() const { return kind == kCounter || kind == kCarry; }
  auto operator<=>(const Held&) const = default;
};

// Registers go by their operand codes, and these come behind them.
constexpr unsigned kScc = 128;
constexpr unsigned kLanes = 256;
constexpr unsigned kLanesEach = 64;

struct Path {
  std::uint64_t at;
  std::map<unsigned, Held> held;
  bool has_joined = false;
  bool has_jumped = false;
  bool has_prefetched = false;
  bool is_dead = false;  // the distance has the other sign

  const Held* find(std::optional<unsigned> place, Held::Kind kind) const {
    const auto found = place ? held.find(*place) : held.end();
    return found != held.end() && found->second.kind == kind ? &found->second : nullptr;
  }
  bool is_open() const {
    return std::ranges::any_of(held, [](const auto& one) { return one.second.is_open(); });
  }
  auto operator<=>(const Path&) const = default;
};

bool is_one_of(std::string_view mnemonic, std::initializer_list<std::string_view> all) {
  return std::ranges::find(all, mnemonic) != all.end();
}

// By the encodings of gfx12, which is the first to prefetch from an address.
bool is_vector_word(const gcn::Instruction& raw) {
  constexpr unsigned kScalarMemory = 0b111101;
  return raw.size > 4 && raw.word.get(30, 2) == 0b11 && raw.word.get(26, 6) != kScalarMemory;
}

class SumFinder {
 public:
  SumFinder(const ScalarCode& code, References& found)
      : code_(code), found_(found), entries_(found.starts.size()), budget_(16 * entries_.size()) {
    for (const Reference& branch : found.list) {
      if (found.is_start(branch.target) && entries_[branch.target / 4] < 2)
        ++entries_[branch.target / 4];
    }
  }

  // The second try sees a distance that is set before the counter, and the others' long branches.
  void run(std::span<const std::uint64_t> counters) {
    std::vector<std::uint64_t> lost;
    for (const std::uint64_t counter : counters) {
      if (!follow(counter, counter)) lost.push_back(counter);
    }
    for (const std::uint64_t counter : lost) {
      if (!follow(counter, start_of_run(counter))) found_.add_doubt(counter, kLostCounter);
    }
    const auto branches = std::ssize(found_.list);
    for (const auto& [offset, literal] : literals_)
      (misfits_.contains(offset) ? found_.misfits : found_.list).push_back(literal);
    std::ranges::inplace_merge(found_.list, found_.list.begin() + branches, {},
                               &Reference::instruction);
  }

 private:
  std::uint64_t before(std::uint64_t at) const {
    do at -= 4;
    while (at != 0 && !found_.is_start(at));
    return at;
  }

  std::uint64_t start_of_run(std::uint64_t at) const {
    constexpr unsigned kMostInstructions = 32;
    for (unsigned i = 0; i < kMostInstructions && at != 0 && entries_[at / 4] == 0; ++i) {
      const ScalarInstruction earlier = code_.at(before(at));
      if (earlier.flow != ir::Flow::kNext || earlier.is_opaque) break;
      at = earlier.offset;
    }
    return at;
  }

  /// Returns whether all that becomes of the counter is known.
  bool follow(std::uint64_t counter, std::uint64_t start) {
    constexpr std::size_t kFreeSteps = 256;
    from_ = counter + 4;
    is_lost_ = false;
    seen_.clear();
    Path first{start};
    for (; first.at <= counter; first.at += found_.starts[first.at / 4]) {
      const ScalarInstruction instruction = code_.at(first.at);
      execute(instruction, first);
      if (first.at == counter && !instruction.sgpr(0)) return false;
    }
    std::size_t steps = 0;
    for (arrive(std::move(first), false); !open_.empty();) {
      Path path = std::move(open_.back());
      open_.pop_back();
      if (++steps > kFreeSteps && (budget_ == 0 || --budget_ == 0)) {
        open_.clear();
        return false;
      }
      advance(std::move(path));
    }
    return !is_lost_;
  }

  // Only the counter is followed through a place where paths join.
  void arrive(Path path, bool by_branch) {
    const std::uint64_t at = path.at;
    if (at >= code_.bytes.size() || !found_.is_start(at)) return void(is_lost_ |= path.is_open());
    const unsigned entries = entries_[at / 4];
    const bool joins =
        !by_branch ? entries != 0 : entries != 1 || at == 0 || code_.at(before(at)).falls_through();
    if (joins) {
      path.has_joined = true;
      forget_all_but_the_counter(path);
    }
    const auto matters = [](const auto& one) {
      return one.second.is_open() || one.second.kind == Held::kAddress;
    };
    if (std::ranges::any_of(path.held, matters) && (!joins || seen_.insert(path).second))
      open_.push_back(std::move(path));
  }

  static void forget_all_but_the_counter(Path& path) {
    std::erase_if(path.held, [](const auto& one) {
      return !one.second.is_open() && one.second.kind != Held::kCounterHigh;
    });
  }

  void go(Path path, std::uint64_t target) {
    path.at = target;
    arrive(std::move(path), true);
  }

  void advance(Path path) {
    const ScalarInstruction instruction = code_.at(path.at);
    if (instruction.role == gcn::Role::kJump || instruction.role == gcn::Role::kAddPc)
      return jump(instruction, std::move(path));
    if (instruction.is_opaque) {
      // Once a prefetch has shown what the counter is for, only scalar code is held against it.
      is_lost_ |= path.is_open() && !(path.has_prefetched && is_vector_word(instruction));
      forget_all_but_the_counter(path);
    }
    if (!execute(instruction, path)) return void(is_lost_ = true);
    path.at = instruction.end();
    if (instruction.role == gcn::Role::kBranch) return branch(instruction, std::move(path));
    if (instruction.falls_through()) return arrive(std::move(path), false);
    is_lost_ |= instruction.flow != ir::Flow::kExit ? path.is_open()
                                                    : path.find(kScc, Held::kCarry) != nullptr;
  }

  void branch(const ScalarInstruction& instruction, Path path) {
    const Held* test = path.find(kScc, Held::kSignTest);
    const bool is_known = test != nullptr && instruction.mnemonic.starts_with("s_cbranch_scc");
    const bool is_taken = is_known && instruction.mnemonic.ends_with('1') == (test->fact != 0);
    if (!is_known) forget_all_but_the_counter(path);
    Path taken = path;
    taken.is_dead |= is_known && !is_taken;
    path.is_dead |= is_taken;
    go(std::move(taken), instruction.offset + instruction.branch_offset());
    if (instruction.falls_through()) arrive(std::move(path), false);
  }

  void jump(const ScalarInstruction& instruction, Path path) {
    const std::optional<unsigned> source = instruction.role == gcn::Role::kJump
                                               ? instruction.sgpr(instruction.operands.size() - 1)
                                               : std::nullopt;
    const bool is_call = instruction.flow == ir::Flow::kCall;
    std::optional<std::uint64_t> target;
    if (const Held* address = path.find(source, Held::kAddress); address != nullptr && !is_call) {
      MadeAddress& made = found_.addresses[address->fact];
      made.is_long_branch = !read_addresses_.contains(address->fact);
      target = made.target;
      found_.jump_targets[instruction.offset] = {target.value()};
    } else if (path.find(source, Held::kCounter) != nullptr) {
      found_.addresses.push_back({from_ - 4, from_ - 4, from_});
      target = from_;
    } else if (const auto known = found_.jump_targets.find(instruction.offset);
               known != found_.jump_targets.end()) {
      target = known->second[0];
    } else if (const Reference* far = found_.find(instruction.end() - instruction.literal_size);
               far != nullptr && instruction.literal_size != 0) {
      target = far->target;
    }
    if (!path.is_open()) return;
    is_lost_ |= !target || is_call;
    path.has_jumped = true;
    if (target) go(std::move(path), *target);
  }

  /// False if it reads the counter for a purpose that is not known.
  bool execute(const ScalarInstruction& instruction, Path& path) {
    results_.clear();
    const bool is_understood = compute(instruction, path);
    bool is_sound = true;
    std::erase_if(path.held, [&](const auto& one) {
      const auto& [place, held] = one;
      if (place == kScc) {
        is_sound &= !instruction.writes_scc || held.kind != Held::kCarry;
        return instruction.writes_scc;
      }
      const bool is_read = !is_understood && instruction.reads(place);
      is_sound &= !is_read || held.kind != Held::kCounter;
      if (held.kind == Held::kAddress && instruction.reads(place))
        read_addresses_.insert(held.fact);
      // A number that has another use must keep its value.
      return instruction.writes(place) || (is_read && held.kind == Held::kDistance) ||
             (held.kind == Held::kAddress && instruction.writes(place + 1));
    });
    for (const auto& [place, held] : results_) path.held.insert_or_assign(place, held);
    return is_sound;
  }

  /// Fills `results_`, if the instruction is one that takes part in making an address.
  bool compute(const ScalarInstruction& instruction, Path& path) {
    if (instruction.is_prefetch()) {
      path.has_prefetched |= path.find(instruction.sgpr(0), Held::kCounter) != nullptr;
      return true;
    }
    if (instruction.mnemonic.starts_with("s_cmp_")) return test_sign(instruction, path);
    if (instruction.mnemonic.starts_with("v_")) return spill(instruction, path);
    const std::optional<unsigned> result = instruction.sgpr(0);
    if (!result) return false;
    if (instruction.offset + 4 == from_) {
      results_ = {{*result, {Held::kCounter}}, {*result + 1, {Held::kCounterHigh}}};
      return true;
    }
    if (instruction.role == gcn::Role::kExtendSign) {
      if (path.find(instruction.sgpr(1), Held::kCounterHigh) != nullptr)
        results_ = {{*result, {Held::kCounterHigh}}};
      return !results_.empty();
    }
    if (const auto source = instruction.sgpr(1); source && instruction.is_copy()) {
      for (unsigned i = 0; i < instruction.operands[0].count; ++i) {
        const auto held = path.held.find(*source + i);
        if (held != path.held.end() && held->second.kind != Held::kAddress)
          results_.emplace_back(*result + i, held->second);
      }
      return true;
    }
    return add_to_counter(instruction, *result, path) || make_distance(instruction, *result, path);
  }

  std::optional<Distance> distance_in(const ScalarInstruction& instruction, std::size_t index,
                                      const Path& path) const {
    if (index >= instruction.operands.size()) return {};
    const gcn::Operand& operand = instruction.operands[index];
    if (const Held* held = path.find(instruction.sgpr(index), Held::kDistance))
      return held->distance;
    if (operand.kind == gcn::Operand::Kind::kInteger) return Distance{.number = operand.value};
    if (operand.kind != gcn::Operand::Kind::kLiteral) return {};
    return Distance{.instruction = instruction.offset,
                    .field = instruction.offset + instruction.literal_offset(),
                    .number = operand.value,
                    .is_shared = path.has_joined};
  }

  bool make_distance(const ScalarInstruction& instruction, unsigned result, const Path& path) {
    const std::string_view name = instruction.mnemonic;
    const bool adds =
        instruction.role == gcn::Role::kAddLow || is_one_of(name, {"s_add_i32", "s_add_co_i32"});
    auto distance = distance_in(instruction, 1, path);
    auto bias = distance_in(instruction, 2, path);
    if (adds && bias && bias->field != 0) std::swap(distance, bias);
    if (!distance) return false;
    if (adds || is_one_of(name, {"s_sub_i32", "s_sub_u32", "s_sub_co_i32", "s_sub_co_u32"})) {
      if (!bias || bias->field != 0 || distance->is_absolute) return false;
      const auto number = static_cast<std::int32_t>(bias->value());
      distance->bias += adds ? number : -std::int64_t{number};
    } else if (name == "s_abs_i32") {
      distance->is_absolute = true;
    } else if (name != "s_mov_b32") {
      return false;
    }
    results_ = {{result, {Held::kDistance, 0, *distance}}};
    return true;
  }

  bool test_sign(const ScalarInstruction& instruction, const Path& path) {
    const Held* held = path.find(instruction.sgpr(0), Held::kDistance);
    const auto limit = distance_in(instruction, 1, path);
    const bool is_less = instruction.mnemonic == "s_cmp_lt_i32";
    if (held == nullptr || held->distance.is_absolute || !limit || *limit != Distance() ||
        (!is_less && instruction.mnemonic != "s_cmp_ge_i32"))
      return false;
    results_ = {
        {kScc, {Held::kSignTest, (held->distance.signed_value() < 0) == is_less ? 1U : 0U}}};
    return true;
  }

  // An SGPR is spilled to a lane of a VGPR. A mode may say which of four that VGPR is, so a lane
  // never counts as overwritten.
  bool spill(const ScalarInstruction& instruction, const Path& path) {
    const bool writes = instruction.mnemonic.starts_with("v_writelane_b32");
    if ((!writes && !instruction.mnemonic.starts_with("v_readlane_b32")) ||
        instruction.operands.size() != 3 || !path.has_prefetched)
      return false;
    const gcn::Operand& lane = instruction.operands[2];
    const bool is_known = lane.kind == gcn::Operand::Kind::kInteger;
    const unsigned first = kLanes + kLanesEach * instruction.operands[writes ? 0 : 1].value;
    for (const auto& [place, held] : path.held) {
      if (held.kind != Held::kCounter && held.kind != Held::kCounterHigh) continue;
      if (writes && is_known && place == instruction.sgpr(1)) {
        results_.emplace_back(first + lane.value % kLanesEach, held);
      } else if (!writes && place - first < kLanesEach &&
                 (!is_known || place - first == lane.value % kLanesEach)) {
        is_lost_ |= !is_known || !instruction.sgpr(0);
        results_.emplace_back(instruction.sgpr(0).value_or(kScc), held);
      }
    }
    return is_known;
  }

  bool add_to_counter(const ScalarInstruction& instruction, unsigned result, Path& path) {
    const gcn::Role role = instruction.role;
    const bool subtracts_low = is_one_of(instruction.mnemonic, {"s_sub_u32", "s_sub_co_u32"});
    const bool subtracts_high = is_one_of(instruction.mnemonic, {"s_subb_u32", "s_sub_co_ci_u32"});
    const bool is_high = role == gcn::Role::kAddHigh || subtracts_high;
    if (!is_high && !subtracts_low && role != gcn::Role::kAddLow && role != gcn::Role::kAdd64)
      return false;
    const auto has_counter = [&](std::size_t index) {
      return path.find(instruction.sgpr(index), is_high ? Held::kCounterHigh : Held::kCounter) !=
             nullptr;
    };
    const std::size_t own = has_counter(1) || subtracts_low || subtracts_high ? 1 : 2;
    auto distance = has_counter(own) ? distance_in(instruction, 3 - own, path) : std::nullopt;
    if (!distance || path.has_jumped) return false;
    distance->is_subtracted = subtracts_low || subtracts_high;

    if (role == gcn::Role::kAdd64) {
      if (instruction.sgpr(3 - own)) return false;
      const auto kind = instruction.literal_size == 8 ? Field::Kind::kWhole : Field::Kind::kLow;
      const std::uint64_t target = from_ + distance->number;
      add_literal(*distance, {kind, distance->field, from_}, target);
      finish(instruction.offset, instruction.offset, *distance, target, result);
    } else if (!is_high) {
      results_ = {{result, {Held::kSum, instruction.offset}},
                  {kScc, {Held::kCarry, instruction.offset, *distance}}};
    } else {
      const Held* carry = path.find(kScc, Held::kCarry);
      if (carry == nullptr || carry->distance.is_subtracted != distance->is_subtracted ||
          distance->bias != 0 || distance->is_absolute)
        return false;
      const Held* sum = path.find(result - 1, Held::kSum);
      add_halves(
          *carry, *distance, instruction.offset, path.is_dead,
          sum != nullptr && sum->fact == carry->fact ? std::optional(result - 1) : std::nullopt);
      path.held.erase(kScc);
    }
    return true;
  }

  void add_halves(const Held& carry, const Distance& high, std::uint64_t at, bool is_dead,
                  std::optional<unsigned> pair) {
    const Distance& low = carry.distance;
    // Code subtracts an absolute value because the distance is negative.
    const bool is_negated = low.is_subtracted && !low.is_absolute;
    const auto moved = [](std::uint64_t from, bool backward, std::uint64_t by) {
      return backward ? from - by : from + by;
    };
    const std::uint64_t whole = static_cast<std::uint64_t>(high.number) << 32 | low.value();
    const std::uint64_t target = is_dead ? moved(from_, is_negated, low.signed_value())
                                         : moved(from_, low.is_subtracted, whole);
    add_literal(low, {Field::Kind::kLow, low.field, moved(from_, is_negated, low.bias), is_negated},
                target);
    // Code never changes its order, so an upper half that is inline stays true.
    if (high.field != 0)
      add_literal(high, {Field::Kind::kHigh, high.field, from_, low.is_subtracted}, target);
    finish(carry.fact, at, low, target, pair);
  }

  // A literal that is zero is waiting for a symbol.
  void finish(std::uint64_t low, std::uint64_t high, const Distance& distance, std::uint64_t target,
              std::optional<unsigned> pair) {
    const bool is_inside = target < code_.bytes.size();
    const bool is_own =
        is_inside && found_.is_start(target) && (distance.field == 0 || distance.number != 0);
    found_.addresses.push_back({low, high, is_own ? std::optional(target) : std::nullopt});
    if (is_own && pair) results_ = {{*pair, {Held::kAddress, found_.addresses.size() - 1}}};
    if (distance.field == 0)
      found_.add_doubt(from_ - 4,
                       "the distance that is added to this has no literal to hold another",
                       is_inside);
  }

  void add_literal(const Distance& distance, const Field& field, std::uint64_t target) {
    if (distance.field == 0) return;
    const Reference reference{distance.instruction, field, target};
    const Reference other =
        std::exchange(literals_.try_emplace(field.offset, reference).first->second, reference);
    const std::uint64_t held =
        field.distance_to(target) >> (field.kind == Field::Kind::kHigh ? 32 : 0);
    if (static_cast<std::uint32_t>(held - distance.number) != 0 || other.target != target ||
        other.field.from != field.from || other.field.is_negated != field.is_negated)
      misfits_.insert(field.offset);
    is_lost_ |= distance.is_shared || (misfits_.contains(field.offset) && distance.number != 0);
  }

  const ScalarCode& code_;
  References& found_;
  std::vector<std::uint8_t> entries_;  // for each word, how many branches lead there, up to two
  std::size_t budget_;                 // of steps, so that no input takes quadratic time
  std::map<std::uint64_t, Reference> literals_;
  std::set<std::uint64_t> misfits_;
  std::set<std::uint64_t> read_addresses_;  // by anything but a jump; as Held::kAddress has them

  // Of the counter that is being followed.
  std::uint64_t from_ = 0;
  bool is_lost_ = false;
  std::vector<Path> open_;
  std::set<Path> seen_;
  std::vector<std::pair<unsigned, Held>> results_;  // of one instruction
};

}  // namespace

void find_sums(const ScalarCode& code, std::span<const std::uint64_t> counters, References& found) {
  SumFinder(code, found).run(counters);
}

}  // namespace unkern::amdgpu
