// One pass of the rules over a function, to check it or to mend it. A rule is written once for
// both: it *demands* lines, which become a finding or go into the code.
#pragma once

#include "target/amdgpu/gcn/hazards.h"

namespace unkern::gcn::hazards {

using ir::Access, ir::BlockIndex, ir::Index, ir::kNowhere;

/// An instruction that a remedy adds.
struct Line {
  std::string text;
  Traits traits = kSalu;
  unsigned states = 1;
};

struct Remedy {
  std::string cause;
  std::vector<Line> before{};
  std::vector<Line> behind{};
  std::string replacement{};
  std::string advice{};  // if it is not just to put the lines there
};

struct Hazard {
  Index index;
  Index other;
  std::string_view kind;
  unsigned shortfall = 1;
  /// Otherwise compiled code has it too, and it is only left unchecked.
  bool is_proven = true;
};

/// An instruction or an added line, as a walk meets it.
struct Step {
  Index index;  // kNowhere for an added line
  Traits traits;
  unsigned states;

  bool has(Traits any) const { return (traits & any) != 0; }
};

class Scan {
 public:
  /// Where the VGPRs that s_set_vgpr_msb selects are numbered: v256 is kBanks + 256.
  static constexpr ir::Register kBanks = 1024;

  /// To check.
  Scan(const Lifter& of, const ir::Function& code, const ir::Inquiry& inquiry,
       ir::Verdict& verdict);
  /// To mend the open instructions.
  Scan(const Lifter& of, const ir::Function& code);

  const Lifter& lifter;
  const ir::Function& function;

  Index size() const { return traits_.size(); }
  bool is(Families any) const { return (family_ & any) != 0; }
  bool is_mending() const { return verdict_ == nullptr; }
  bool mends(Index index) const { return is_mending() && function.instructions[index].is_open; }
  /// Whether it is a function that others call, and not a kernel.
  bool is_callee() const { return is_callee_; }
  /// Whether it surely keeps to LLVM's convention, as one that returns through s[30:31] does.
  bool has_usual_return() const { return has_usual_return_; }
  /// Through other registers it is a tail call, or a return by some other convention.
  bool is_usual_return(Index index) const;
  /// Whether XNACK may be on, so that a memory instruction may be issued again.
  bool may_replay() const { return may_replay_; }
  bool is_wave64() const { return function.wave_size == 64; }

  bool has_any(Traits any) const { return (all_traits_ & any) != 0; }
  Traits traits(Index index) const { return traits_[index]; }
  bool has(Index index, Traits any) const { return (traits_[index] & any) != 0; }
  const Lifter::Kind& kind(Index index) const {
    return Lifter::kind_of(function.instructions[index]);
  }
  std::span<const Access> accesses(Index index) const {
    const ir::Instruction& instruction = function.instructions[index];
    return accesses_.subspan(instruction.first_access, instruction.access_count);
  }
  /// The first two bytes, which hold the number of a SOPP or SOPK instruction.
  std::uint16_t immediate(Index index) const { return static_cast<std::uint16_t>(word(index)); }
  std::uint32_t word(Index index) const {
    return read_at<std::uint32_t>(function.instructions[index].encoding.data, 0, "a word");
  }
  /// The low byte of the s_set_vgpr_msb that is in force.
  unsigned banks(Index index) const { return banks_.empty() ? 0 : banks_[index]; }

  std::string name_of(Index index) const { return is_mending() ? "" : inquiry_->name(index); }
  std::string name_of_register(ir::Register id) const;
  /// The s_wait_alu that has those fields at zero.
  Line alu_wait(Traits fields) const;

  /// `describe` returns the Remedy, and is called only if that is needed.
  template <typename Describe>
  void demand(const Hazard& hazard, const Describe& describe) {
    if (is_mending()) {
      if (mends(hazard.index)) apply(hazard.index, describe());
    } else if (hazard.is_proven) {
      verdict_->findings.push_back(finding_of(hazard, describe()));
    } else {
      verdict_->leave_unchecked([&] { return finding_of(hazard, describe()); });
    }
  }

  /// What mending has come to so far, by instruction.
  std::map<Index, Remedy> remedies;
  std::span<const Line> lines_before(Index index) const {
    const auto found = remedies.find(index);
    return found != remedies.end() ? found->second.before : std::span<const Line>();
  }

  /// Goes back from an instruction along every path, each with its own copy of the state, for as
  /// long as `take(state, step)` returns true. Returns whether there was more than one path.
  template <typename State, typename Take>
  bool walk_back(BlockIndex block, Index from, State state, const Take& take) const {
    if (!take_added(from, &Remedy::before, state, take) || !take_block(block, from, state, take))
      return false;
    // Paths with the same state merge. The limit lies far beyond what any hazard lasts.
    constexpr std::size_t kMostPaths = 256;
    std::vector<std::pair<BlockIndex, State>> paths;
    bool has_forked = false;
    for (std::size_t next = 0; next < kMostPaths; ++next) {
      has_forked |= function.blocks[block].predecessors.size() > 1;
      for (const BlockIndex before : function.blocks[block].predecessors) {
        std::pair path(before, state);
        if (skips_a_jump(before, block) && !take(path.second, Step{kNowhere, kSalu | kBranch, 1}))
          continue;
        if (function.blocks[before].is_reached && std::ranges::count(paths, path) == 0)
          paths.push_back(path);
      }
      for (;; ++next) {
        if (next == paths.size()) return has_forked;
        std::tie(block, state) = paths[next];
        if (take_block(block, function.blocks[block].end, state, take)) break;
      }
    }
    return has_forked;
  }

  /// Goes back as LLVM does: depth first, and through each block only by the first path to it.
  template <typename State, typename Take>
  void walk_back_once(BlockIndex block, Index from, State state, const Take& take) const {
    if (!take_added(from, &Remedy::before, state, take) || !take_block(block, from, state, take))
      return;
    std::vector<std::pair<BlockIndex, State>> due;
    const auto leave = [&] {
      const auto& predecessors = function.blocks[block].predecessors;
      for (std::size_t i = predecessors.size(); i-- > 0;) {
        const BlockIndex before = predecessors[i];
        State own = state;
        if (!skips_a_jump(before, block) || take(own, Step{kNowhere, kSalu | kBranch, 1}))
          due.emplace_back(before, own);
      }
    };
    std::vector<BlockIndex> seen;
    for (leave(); !due.empty();) {
      std::tie(block, state) = due.back();
      due.pop_back();
      if (!function.blocks[block].is_reached || std::ranges::count(seen, block) != 0) continue;
      seen.push_back(block);
      if (take_block(block, function.blocks[block].end, state, take)) leave();
    }
  }

 private:
  template <typename State, typename Take>
  bool take_added(Index index, std::vector<Line> Remedy::*side, State& state,
                  const Take& take) const {
    if (remedies.empty()) return true;
    const auto found = remedies.find(index);
    if (found == remedies.end()) return true;
    const std::vector<Line>& lines = found->second.*side;
    return std::all_of(lines.rbegin(), lines.rend(), [&](const Line& line) {
      return take(state, Step{kNowhere, line.traits, line.states});
    });
  }

  template <typename State, typename Take>
  bool take_block(BlockIndex block, Index end, State& state, const Take& take) const {
    constexpr Index kFarthest = 1024;
    for (Index i = end; i-- > function.blocks[block].first;) {
      if (end - i > kFarthest || has(i, kRaw) || !take_added(i, &Remedy::behind, state, take) ||
          !take(state, Step{i, traits_[i], function.instructions[i].cycles}) ||
          !take_added(i, &Remedy::before, state, take))
        return false;
    }
    return true;
  }

  bool skips_a_jump(BlockIndex from, BlockIndex to) const;
  void number_banks();
  void apply(Index index, Remedy remedy);
  ir::Finding finding_of(const Hazard& hazard, const Remedy& remedy) const;

  Families family_;
  bool is_callee_ = false;
  bool has_usual_return_ = false;
  bool may_replay_;
  const ir::Inquiry* inquiry_ = nullptr;
  ir::Verdict* verdict_ = nullptr;
  std::vector<Traits> traits_;
  Traits all_traits_ = 0;
  std::span<const Access> accesses_;
  std::vector<Access> banked_accesses_;
  std::vector<std::uint8_t> banks_;
};

constexpr bool is_vector(const Access& access) {
  return access.first < ids::kSgprs || access.first >= Scan::kBanks;
}
constexpr bool is_vcc(const Access& access) { return access.first / 2 == ids::kVcc / 2; }
/// An SGPR, a ttmp or vcc, and not m0 or exec.
constexpr bool is_plain_scalar(const Access& access) {
  return access.first >= ids::kSgprs && access.first < ids::kM0;
}

inline constexpr std::string_view kMissingWaitStates = "missing-wait-states";
inline constexpr std::string_view kMissingWorkaround = "missing-workaround";

// The rules, each in the file of its name.

void check_wait_counts(Scan& scan);
/// Takes the errata along, in the order of the code, since what mends one may mend the other.
void check_wait_states(Scan& scan);
void check_soft_clause(Scan& scan, Index index);
void check_errata(Scan& scan, BlockIndex block, Index index);
/// The instructions that check_errata may have something to say about.
Traits traits_with_errata(const Scan& scan);
/// It is one of the errata. Mending sees to it first, since its lines are wait states in a loop.
void check_stale_vccz(Scan& scan);
void check_freed_vgprs(Scan& scan);
void check_sgpr_waits(Scan& scan);
void check_hard_clauses(Scan& scan);
/// Keeps each s_clause and s_delay_alu on the instructions that it was meant for.
void make_room_for_remedies(Scan& scan);

}  // namespace unkern::gcn::hazards
