// Hand-written code calls its own subroutines, and may choose one long before it does. This is the
// usual forward data flow, in which a register holds a set of addresses and the edges of the graph
// appear as those reach the jumps. A subroutine returns to all of its callers.
//
// A label moves such an address with its instruction, and does not move what lies some way behind
// that. So it is a doubt to access memory through one, or to hand one to the vector unit, from
// where it may come back as anything. Only a spill to a lane is followed.

#include "target/amdgpu/code_object/jumps.h"

#include <set>

#include "target/amdgpu/gcn/properties.h"

namespace unkern::amdgpu {
namespace {

class JumpFinder {
 public:
  JumpFinder(const ScalarCode& code, References& found) : code_(code), found_(found) {
    for (const MadeAddress& address : found.addresses) {
      made_[address.low].first.insert(address.target.value_or(kElsewhere));
      made_[address.high].second = true;
    }
    for (const Reference& reference : found.list) leaders_.insert(reference.target);
  }

  // What nothing leads to may yet be entered from another function.
  bool run() {
    reached_.resize(found_.starts.size());
    for (std::uint64_t at = 0; at < code_.bytes.size(); at += 4) {
      if (reached_[at / 4] || !found_.is_start(at) || (at != 0 && is_padding(at))) continue;
      for (enter(at, {}); !open_.empty();) run_block(open_.extract(open_.begin()).value());
    }
    return take_targets();
  }

 private:
  // A register holds the lower half of an offset in the function, or one of these.
  static constexpr std::uint64_t kUnknown = ~0ULL;
  static constexpr std::uint64_t kComputed = ~1ULL;  // from such an offset
  static constexpr std::uint64_t kUpperHalf = ~2ULL;
  static constexpr std::uint64_t kMixed = ~3ULL;  // the offsets may be those of another caller
  static constexpr std::uint64_t kElsewhere = ~4ULL;
  static constexpr unsigned kReturnAddress = 30;  // by the calling convention

  static constexpr unsigned kLanes = 256;  // those of the VGPRs come behind the SGPRs
  static constexpr unsigned kLanesEach = 64;

  using Values = std::set<std::uint64_t>;
  using State = std::map<unsigned, Values>;  // of those that are not simply unknown

  bool is_padding(std::uint64_t at) const {
    return !fits(code_.bytes, at, 4) || padding_size(code_.bytes.subspan(at, 4)) != 0;
  }

  static Values values_of(const State& state, std::optional<unsigned> sgpr, unsigned half = 0) {
    const auto found = sgpr ? state.find(*sgpr + half) : state.end();
    return found != state.end() ? found->second : Values{kUnknown};
  }

  void enter(std::uint64_t at, const State& state) {
    if (at >= code_.bytes.size() || !found_.is_start(at)) return;
    // A block that has been run through may turn out to be two.
    if (leaders_.insert(at).second && reached_[at / 4])
      open_.insert(std::prev(entered_.lower_bound(at))->first);
    const auto [known, is_new] = entered_.try_emplace(at, state);
    State merged = known->second;
    for (const auto& [sgpr, values] : state) merged.try_emplace(sgpr, Values{kUnknown});
    for (auto& [sgpr, values] : merged) values.merge(values_of(state, sgpr));
    if (is_new || merged != known->second) open_.insert(at);
    known->second = std::move(merged);
  }

  // An address that is lost from sight may be jumped to from anywhere.
  void let_go(const Values& values) {
    for (const std::uint64_t value : values) enter(value, {});
  }

  void run_block(std::uint64_t at) {
    State state = entered_.at(at);
    do {
      const ScalarInstruction instruction = code_.at(at);
      reached_[at / 4] = true;
      at = instruction.end();
      if (instruction.flow == ir::Flow::kNext) {
        execute(instruction, state);
      } else if (!transfer(instruction, state)) {
        return;
      }
    } while (at < code_.bytes.size() && found_.is_start(at) && !leaders_.contains(at));
    enter(at, state);
  }

  /// Returns whether control may go on to the next instruction.
  bool transfer(const ScalarInstruction& instruction, State& state) {
    Values targets;
    if (instruction.role == gcn::Role::kBranch) {
      const std::uint64_t target = instruction.offset + instruction.branch_offset();
      // A call that is still zero is waiting for a symbol.
      const bool is_own = target < code_.bytes.size() && found_.is_start(target) &&
                          (instruction.flow != ir::Flow::kCall || target != instruction.end());
      targets = {is_own ? target : kElsewhere};
    } else if (instruction.role == gcn::Role::kJump) {
      const std::optional<unsigned> source = instruction.sgpr(instruction.operands.size() - 1);
      targets = values_of(state, source);
      if (values_of(state, source, 1) != Values{kUpperHalf}) targets.insert(kUnknown);
      if (instruction.flow == ir::Flow::kCall || source != kReturnAddress)
        calls_by_pointer_ |= targets.contains(kUnknown);
    } else if (const auto far = found_.jump_targets.find(instruction.offset);
               far != found_.jump_targets.end()) {
      targets = {far->second[0]};
    }
    const std::optional<unsigned> saved = instruction.sgpr(0);
    if (instruction.flow == ir::Flow::kCall) {
      if (saved) state[*saved] = {instruction.end()}, state[*saved + 1] = {kUpperHalf};
      calls_.emplace(instruction.offset, instruction.end());
      // If no symbol comes, a call of the next instruction is a way to read the program counter.
      if (saved && instruction.role == gcn::Role::kBranch &&
          instruction.branch_offset() == instruction.size)
        enter(instruction.end(), {{*saved, state[*saved]}, {*saved + 1, {kUpperHalf}}});
    } else if (instruction.role != gcn::Role::kJump) {
      execute(instruction, state);
    } else if (targets.size() > 1) {
      for (auto& [sgpr, values] : state) {
        if (values.contains(kUnknown)) values.insert(kMixed);
      }
    }
    for (const std::uint64_t target : targets) enter(target, state);
    if (instruction.flow != ir::Flow::kCall && instruction.role != gcn::Role::kJump)
      return instruction.is_conditional;
    targets_[instruction.offset].insert(targets.begin(), targets.end());
    if (!saved || *targets.rbegin() >= kElsewhere) {
      for (const auto& [sgpr, values] : state) let_go(values);
    }
    return false;
  }

  void execute(const ScalarInstruction& instruction, State& state) {
    const std::optional<unsigned> result = instruction.sgpr(0);
    State results;
    if (const auto made = made_.find(instruction.offset); made != made_.end() && result) {
      const auto& [lows, has_high] = made->second;
      if (!lows.empty()) results[*result] = lows;
      if (has_high) results[*result + (lows.empty() ? 0 : 1)] = {kUpperHalf};
    } else if (instruction.is_copy() ||
               (result && instruction.mnemonic.starts_with("s_cselect_"))) {
      for (unsigned half = 0; half < instruction.operands[0].count; ++half) {
        for (std::size_t i = 1; i < instruction.operands.size(); ++i)
          results[*result + half].merge(values_of(state, instruction.sgpr(i), half));
      }
    } else if (!instruction.is_prefetch() && !spill(instruction, state, results)) {
      for (const auto& [sgpr, values] : state) {
        if (!instruction.is_opaque && !instruction.reads(sgpr)) continue;
        let_go(values);
        if (instruction.reads(sgpr)) check_use(instruction, values);
        if (result && instruction.writes(*result) && instruction.reads(sgpr) &&
            (*values.begin() < kElsewhere || values.contains(kComputed)))
          results[*result] =
              values.contains(kMixed) ? Values{kComputed, kMixed} : Values{kComputed};
      }
    }
    std::erase_if(state, [&](const auto& one) { return instruction.writes(one.first); });
    for (auto& [sgpr, values] : state) {
      if (instruction.is_opaque) values.insert(kUnknown);
    }
    for (auto& [sgpr, values] : results) {
      if (values != Values{kUnknown}) state[sgpr] = std::move(values);
    }
  }

  /// Fills `results`, if the instruction copies between an SGPR and a lane. Vector instructions
  /// overwrite lanes unseen, so what comes back may also be anything else.
  bool spill(const ScalarInstruction& instruction, State& state, State& results) {
    const bool writes = instruction.mnemonic.starts_with("v_writelane_b32");
    if ((!writes && !instruction.mnemonic.starts_with("v_readlane_b32")) ||
        instruction.operands.size() != 3)
      return false;
    const gcn::Operand& lane = instruction.operands[2];
    const bool is_known = lane.kind == gcn::Operand::Kind::kInteger;
    const unsigned first = kLanes + kLanesEach * instruction.operands[writes ? 0 : 1].value;
    const unsigned own = first + static_cast<unsigned>(lane.value) % kLanesEach;
    if (writes && is_known) {
      state.erase(own);
      let_go(results[own] = values_of(state, instruction.sgpr(1)));
    } else if (const std::optional<unsigned> result = instruction.sgpr(0)) {
      Values& values = results[*result] = {kUnknown};
      for (const auto& [place, held] : state) {
        if (is_known ? place == own : place - first < kLanesEach)
          values.insert(held.begin(), held.end());
      }
    }
    return !writes || is_known;
  }

  bool is_in_data(std::uint64_t at) const {
    return std::ranges::any_of(
        code_.data, [&](Extent extent) { return at >= extent.offset && at < extent.end(); });
  }

  // Data moves as a whole, and the function's start is an ordinary pointer to it.
  void check_use(const ScalarInstruction& instruction, const Values& values) {
    const ir::Properties* properties = gcn::properties_of(instruction.mnemonic);
    const bool accesses_memory = properties != nullptr && !properties->memory.empty();
    if (!accesses_memory && !instruction.mnemonic.starts_with("v_")) return;
    const auto may_miss = [&](std::uint64_t value) {
      return value == kComputed ||
             (value < kElsewhere && !is_in_data(value) && (accesses_memory || value != 0));
    };
    if (!values.contains(kMixed) && std::ranges::any_of(values, may_miss))
      found_.add_doubt(instruction.offset, "this takes an address within the code for data");
  }

  // A call counts as a jump only if its way back is known too.
  bool take_targets() {
    Values returned_to;
    for (const auto& [jump, targets] : targets_) {
      if (targets.contains(kComputed))
        found_.add_doubt(jump, "the address that this jumps to is computed");
      if (*targets.rbegin() < kElsewhere) returned_to.insert(targets.begin(), targets.end());
    }
    for (const auto& [jump, targets] : targets_) {
      const auto call = calls_.find(jump);
      if (*targets.rbegin() < kElsewhere &&
          (call == calls_.end() || returned_to.contains(call->second)))
        found_.jump_targets[jump].assign(targets.begin(), targets.end());
    }
    return calls_by_pointer_;
  }

  const ScalarCode& code_;
  References& found_;
  /// By instruction: the lower halves that it yields, and whether it yields an upper one.
  std::map<std::uint64_t, std::pair<Values, bool>> made_;
  std::set<std::uint64_t> leaders_;
  std::vector<bool> reached_;  // for each word
  std::map<std::uint64_t, State> entered_;
  std::set<std::uint64_t> open_;
  std::map<std::uint64_t, Values> targets_;
  std::map<std::uint64_t, std::uint64_t> calls_;  // with the offset behind each
  bool calls_by_pointer_ = false;
};

}  // namespace

bool find_jumps(const ScalarCode& code, References& found) { return JumpFinder(code, found).run(); }

}  // namespace unkern::amdgpu
