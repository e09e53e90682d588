#include "target/amdgpu/gcn/hazards.h"

#include "analysis/dependences.h"
#include "analysis/unawaited.h"
#include "target/amdgpu/gcn/formats.h"

namespace unkern::gcn {
namespace {

using analysis::Dependence;
using ir::Access;
using Kind = Lifter::Kind;
using Unit = Lifter::Unit;
using Hazard = Lifter::Hazard;

/// Fewer wait states than `needed` are wrong on every processor of the kind, and `safe` are enough.
struct WaitStates {
  unsigned needed = 0;
  unsigned safe = needed;
};

constexpr unsigned kLongestProduct = 20;
constexpr unsigned kLongestOther = 5;

class Rules {
 public:
  Rules(const Lifter& lifter, const ir::Function& function, const Dependence& dependence)
      : version_(lifter.processor().version()),
        first_(Lifter::kind_of(function.instructions[dependence.producer])),
        second_(Lifter::kind_of(function.instructions[dependence.consumer])),
        producer_(function.accesses_of(function.instructions[dependence.producer])),
        earlier_(*dependence.earlier),
        later_(*dependence.later) {}

  WaitStates wait_states() const {
    if (first_.is_matrix) return earlier_.first < ids::kSgprs ? after_product() : WaitStates{};
    if (!earlier_.writes) return after_store();
    if (earlier_.first >= ids::kHardware) return {version_ < 800 && later_.writes ? 1U : 2U};
    if (is_after_dot()) return {3};
    if (later_.writes || later_.slot == ir::kAssumed) return {};
    if (first_.unit == Unit::kVector)
      return earlier_.first < ids::kSgprs ? after_vgpr() : after_sgpr();
    const bool reads_early = second_.unit != Unit::kShared || second_.hazard == Hazard::kGws ||
                             (version_ >= 900 && second_.hazard != Hazard::kAppend);
    return earlier_.first == ids::kM0 && later_.slot == 'x' && reads_early
               ? WaitStates{version_ >= 900 && second_.hazard != Hazard::kRelative, 1}
               : WaitStates{};
  }

 private:
  bool is_cdna3() const { return version_ >= 940; }

  // From gfx90a on, only the same dot product can take its result at once, to add to or replace it.
  bool is_after_dot() const {
    if (first_.hazard != Hazard::kDot || (version_ != 910 && !is_cdna3())) return false;
    if (stem_of(first_.mnemonic) == stem_of(second_.mnemonic))
      return later_.slot == '1' || later_.slot == '2';
    return !later_.writes || second_.unit == Unit::kVector;
  }

  // A store of more than 64 bits is still reading its data.
  WaitStates after_store() const {
    const bool is_wide_data =
        first_.unit == Unit::kVectorMemory && earlier_.count > 2 && earlier_.first < ids::kSgprs;
    if (!is_wide_data || second_.unit != Unit::kVector || version_ < 700 ||
        first_.hazard == Hazard::kImage)
      return {};
    const auto is_offset = [](const Access& access) {
      return access.count == 1 && access.first >= ids::kSgprs && access.slot != 'x';
    };
    if (first_.hazard == Hazard::kBuffer && std::ranges::any_of(producer_, is_offset)) return {};
    return {is_cdna3() ? 2U : 1U};
  }

  WaitStates after_vgpr() const {
    if (second_.is_matrix) return {earlier_.first >= ids::kAgprs && !is_cdna3() ? 1U : 2U, 3};
    if (second_.is_dpp || second_.hazard == Hazard::kLaneSwap) return {2};
    if (version_ == 908 && second_.unit == Unit::kVectorMemory &&
        first_.hazard == Hazard::kAgprRead)
      return {2};
    if (!is_cdna3() || second_.unit != Unit::kVector) return {};
    if (second_.hazard == Hazard::kLaneRead) return {1};
    return {first_.is_transcendental && !second_.is_transcendental,
            first_.is_transcendental || first_.is_partial};
  }

  WaitStates after_sgpr() const {
    const bool is_named = later_.slot != 'x';
    if (second_.unit == Unit::kVectorMemory && is_named) return {version_ >= 800 ? 5U : 0U, 5};
    if (second_.unit == Unit::kScalarMemory && version_ < 700) return {4};
    if (second_.unit != Unit::kVector) return {};
    if (later_.slot == 'z' || (second_.is_dpp && later_.first == ids::kExec)) return {5};
    const bool names_lane =
        second_.hazard == Hazard::kLaneRead || second_.hazard == Hazard::kLaneWrite;
    if (later_.slot == '2' && names_lane) return {4};
    if (later_.first == ids::kVcc && !is_named && second_.hazard == Hazard::kDivFmas) return {4};
    if (later_.first == ids::kExec && second_.hazard == Hazard::kLaneSwap) return {4};
    if (later_.first == ids::kExec && !is_named)
      return {0, second_.is_matrix || (is_cdna3() && names_lane) ? 4U : 0U};
    return {is_cdna3() ? 2U : 0U};
  }

  // A product takes a number of passes that its shape gives, or on later processors half as many.
  WaitStates after_product() const {
    const bool is_accumulator =
        second_.is_matrix && (later_.writes || later_.slot == '3' || later_.slot == '0');
    if (is_accumulator)
      return {0, earlier_.first == later_.first && earlier_.count == later_.count
                     ? 0
                     : kLongestProduct};
    if (!earlier_.writes) return {0, earlier_.slot == '3' ? kLongestProduct : 0};
    if (second_.is_matrix && version_ == 908) return {4};
    const unsigned passes =
        first_.rows == 4 ? 2 : (first_.rows == 32 ? 16 : 8) / (is_cdna3() ? 2 : 1);
    return {later_.writes ? passes - 1 : passes + 2, kLongestProduct};
  }

  unsigned version_;
  const Kind& first_;
  const Kind& second_;
  std::span<const Access> producer_;
  const Access& earlier_;
  const Access& later_;
};

/// Calls `visit` where fewer wait states lie between two instructions than are safe.
template <typename Visitor>
void for_each_close_call(const Lifter& lifter, const ir::Function& function, const Visitor& visit) {
  if (lifter.processor().major >= 10) return;
  const auto horizon = [&](const ir::Instruction& instruction, const Access& access) {
    const Kind& kind = Lifter::kind_of(instruction);
    if (kind.is_matrix) return 1 + kLongestProduct;
    if (!access.writes) return kind.unit == Unit::kVectorMemory && access.count > 2 ? 3U : 0U;
    if (kind.unit != Unit::kVector)
      return access.first == ids::kM0 || access.first >= ids::kHardware ? 3U : 0U;
    return access.first < ids::kSgprs ? 4 : 1 + kLongestOther;
  };
  analysis::for_each_dependence(function, horizon, [&](const Dependence& dependence) {
    if (dependence.later == nullptr) return;
    const WaitStates states = Rules(lifter, function, dependence).wait_states();
    if (dependence.distance - 1 < states.safe) visit(dependence, dependence.distance - 1, states);
  });
}

// Scalar registers and a literal reach the vector unit over a bus, with room for one or two.
void check_scalar_sources(const Lifter& lifter, const ir::Function& function,
                          ir::Verdict& verdict) {
  std::vector<ir::Register> sources;
  for (ir::Index i = 0; i < function.instructions.size(); ++i) {
    const ir::Instruction& instruction = function.instructions[i];
    const Kind& kind = Lifter::kind_of(instruction);
    if (kind.unit != Unit::kVector || kind.hazard == Hazard::kLaneWrite) continue;
    sources.clear();
    for (const Access& access : function.accesses_of(instruction)) {
      const bool is_source = !access.writes && access.first >= ids::kSgprs &&
                             (access.slot != 'x' || access.first == ids::kVcc);
      if (is_source && std::ranges::count(sources, access.first) == 0)
        sources.push_back(access.first);
    }
    const std::size_t count = sources.size() + (instruction.has_literal ? 1 : 0);
    const unsigned room =
        lifter.processor().major < 10 || kind.hazard == Hazard::kLongShift ? 1 : 2;
    if (count > room)
      verdict.findings.push_back(
          {i, i, "constant-bus",
           concat("this reads ", count, " scalar registers or literals, and may read ", room,
                  "; move one to a VGPR first")});
  }
}

bool is_assumed(const Access& access) { return access.slot == ir::kAssumed; }

}  // namespace

ir::Verdict find_hazards(const Lifter& lifter, const ir::Function& function,
                         const ir::Inquiry& inquiry) {
  const ir::Namer& name = inquiry.name;
  ir::Verdict verdict(function, inquiry);
  for (ir::Index i = 0; i < function.instructions.size(); ++i) {
    if (std::ranges::none_of(function.accesses_of(function.instructions[i]), is_assumed)) continue;
    verdict.leave_unchecked([&] {
      return ir::Finding{i, i, "unknown-effects", "how long its address is, is not known"};
    });
  }
  check_scalar_sources(lifter, function, verdict);
  for (const analysis::Unawaited& found :
       analysis::find_unawaited(function, analysis::Leaning::kTrusting))
    verdict.findings.push_back(
        describe(function, found, name,
                 concat("put `", lifter.wait_text(found.counter, found.limit), "` before this")));
  for_each_close_call(
      lifter, function, [&](const Dependence& dependence, unsigned present, WaitStates states) {
        if (present >= states.needed) {
          verdict.leave_unchecked([&] {
            return ir::Finding{dependence.consumer, dependence.producer, ir::kUnprovenDistance,
                               concat("this comes ", counted(present, "wait state"), " after ",
                                      name(dependence.producer), ", and only ", states.safe,
                                      " are known to be safe"),
                               states.safe - present};
          });
        } else if (function.blocks[function.block_of(dependence.producer)].is_reached) {
          verdict.findings.push_back(
              {dependence.consumer, dependence.producer, "missing-wait-states",
               concat(function.machine->name_of(
                          std::max(dependence.earlier->first, dependence.later->first)),
                      " is ", dependence.later->writes ? "written " : "read ",
                      counted(present, "wait state"), " after ", name(dependence.producer),
                      ", which needs at least ", states.needed, "; put `s_nop ",
                      std::min(states.safe - present, 16U) - 1, "` before this"),
               states.needed - present});
        }
      });
  verdict.settle();
  return verdict;
}

std::map<std::uint64_t, std::vector<std::string>> find_missing_lines(const Lifter& lifter,
                                                                     ir::Function function) {
  // All that an image address may take is waited for.
  std::vector<Access*> assumed;
  for (Access& access : function.accesses) {
    if (is_assumed(access)) assumed.push_back(&access);
  }
  for (Access* access : assumed) access->slot = '1';
  std::map<std::uint64_t, std::vector<std::string>> lines;
  for (const analysis::Unawaited& found :
       analysis::find_unawaited(function, analysis::Leaning::kTrusting))
    lines[function.instructions[found.consumer].offset].push_back(
        lifter.wait_text(found.counter, found.limit));
  if (!lines.empty()) return lines;
  for (Access* access : assumed) access->slot = ir::kAssumed;

  // What is put before one consumer serves those behind it too.
  std::multimap<ir::Index, std::pair<ir::Index, unsigned>> wants;
  for_each_close_call(
      lifter, function, [&](const Dependence& dependence, unsigned present, WaitStates states) {
        const ir::Index from = dependence.is_forward
                                   ? dependence.producer + 1
                                   : function.blocks[function.block_of(dependence.consumer)].first;
        wants.emplace(dependence.consumer, std::pair(from, states.safe - present));
      });
  std::map<ir::Index, unsigned> added;
  for (auto [consumer, want] : wants) {
    for (auto some = added.lower_bound(want.first); some != added.end(); ++some)
      want.second -= std::min(want.second, some->second);
    if (want.second != 0) added[consumer] += want.second;
  }
  constexpr unsigned kLongestNop = 8;
  for (auto [consumer, count] : added) {
    for (; count != 0; count -= std::min(count, kLongestNop))
      lines[function.instructions[consumer].offset].push_back(
          concat("s_nop ", std::min(count, kLongestNop) - 1));
  }
  return lines;
}

}  // namespace unkern::gcn
