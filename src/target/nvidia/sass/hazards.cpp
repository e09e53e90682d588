#include "target/nvidia/sass/hazards.h"
#include "analysis/unawaited.h"
#include "target/nvidia/sass/warpgroups.h"

namespace unkern::sass {
namespace {

using analysis::Dependence;
using ir::Access;
using ir::Index;

class Inspector {
 public:
  Inspector(const Lifter& lifter, const ir::Function& function, const ir::Inquiry& inquiry)
      : lifter_(lifter),
        latencies_(lifter.latencies()),
        function_(function),
        name_(inquiry.name),
        verdict_(function, inquiry) {}

  ir::Verdict run() && {
    const Scheduling scheduling = lifter_.generation().layout.for_code(function_.code).scheduling;
    if (scheduling == Scheduling::kByte) check_textures();
    if (scheduling != Scheduling::kScoreboards) return std::move(verdict_);
    check_scoreboards();
    check_stalls();
    check_groups();
    check_warpgroups(function_, name_, verdict_.findings);
    for (const auto& [keeper, writer, reader, access] : find_stale_reuse(lifter_, function_)) {
      add({reader, keeper, "stale-reuse",
           concat(function_.machine->name_of(access.first), " is read as ", name_(keeper),
                  " kept it, though ", writer == keeper ? "that" : name_(writer),
                  " has since written it; remove that `.reuse`")});
    }
    verdict_.settle();
    return std::move(verdict_);
  }

 private:
  void add(ir::Finding finding) {
    if (function_.blocks[function_.block_of(finding.other)].is_reached)
      verdict_.findings.push_back(std::move(finding));
  }

  // Kepler's stalls are not known.
  void check_textures() {
    for (const analysis::Unawaited& found :
         analysis::find_unawaited(function_, analysis::Leaning::kTrusting))
      add(describe(function_, found, name_, "put `TEXDEPBAR 0x0` before this"));
    for (Index i = 0; i < function_.instructions.size(); ++i) {
      if (function_.instructions[i].is_unknown) continue;
      verdict_.leave_unchecked([&] {
        return ir::Finding{i, i, "unknown-stalls", "Kepler's stalls are not known"};
      });
    }
    verdict_.settle();
  }

  // NVIDIA's hand-scheduled kernels go without a wait in these cases, and they run.
  bool may_be_safe(const analysis::Unawaited& found) const {
    const auto& instructions = function_.instructions;
    const ir::Instruction& producer = instructions[found.producer];
    const auto is_in_queue = [](const ir::Instruction& one, std::string_view queue) {
      return one.opcode->properties != nullptr &&
             one.opcode->properties->value_of("queue") == queue;
    };
    // A conversion writes long after it is issued.
    if (!found.is_result && is_in_queue(instructions[found.consumer], "xu") &&
        function_.block_of(found.producer) != function_.block_of(found.consumer))
      return true;
    if (found.consumer < found.producer || found.counter >= Control::kScoreboards) return false;
    const auto between =
        std::span(instructions).subspan(found.producer, found.consumer - found.producer);
    const bool passes_barrier =
        std::ranges::any_of(between, [](const auto& one) { return one.opcode->has("barrier"); });
    if (passes_barrier && latencies_.operation(producer.opcode->timing).is_product) return true;
    // A branch leads past the wait, perhaps only for threads that the producer's guard kept out.
    const bool has_wait = std::ranges::any_of(
        between.subspan(1), [&](const auto& one) { return one.waits.limit(found.counter) == 0; });
    return has_wait &&
           (producer.is_conditional || (passes_barrier && is_in_queue(producer, "shared")));
  }

  // Memory is not followed, so all that can be told is that a group of copies cannot be waited for.
  void check_groups() {
    for (Index i = 0; i < function_.instructions.size(); ++i) {
      const ir::Instruction& commit = function_.instructions[i];
      if (Lifter::kind_of(commit).event == Lifter::Kind::Event::kCommit &&
          (commit.result_signals | commit.source_signals) == 0) {
        add({i, i, "group-not-counted",
             "this closes a group of copies, and signals no scoreboard; give it the one that "
             "their DEPBAR.LE names"});
      }
    }
  }

  void check_scoreboards() {
    for (const analysis::Unawaited& found :
         analysis::find_unawaited(function_, analysis::Leaning::kTrusting)) {
      const std::string fix = found.counter < Control::kScoreboards
                                  ? concat("wait on scoreboard ", found.counter, " here")
                                  : concat("give that a ", found.is_result ? "write" : "read",
                                           " scoreboard, and wait on it here");
      ir::Finding finding = describe(function_, found, name_, fix);
      if (may_be_safe(found)) {
        finding.kind = ir::kUnprovenDistance;
        verdict_.leave_unchecked([&] { return finding; });
      } else {
        add(std::move(finding));
      }
    }
    for (Index i = 0; i < function_.instructions.size(); ++i) {
      if (function_.instructions[i].cycles < kScoreboardLatency &&
          is_awaited_at_once(function_, i) &&
          function_.instructions[i + 1].opcode->mnemonic != "DEPBAR") {
        add({i + 1, i, "short-stall",
             concat("this waits on a scoreboard that ", name_(i),
                    " has not yet set; give that a stall of ", kScoreboardLatency)});
      }
    }
  }

  void check_stalls() {
    // A scoreboard is no substitute for time where the compiler gives none.
    const auto horizon = [&](const ir::Instruction& instruction, const Access& access) {
      return access.writes && (!access.is_late || !Lifter::kind_of(instruction).has_late_results)
                 ? latencies_.longest_after(instruction.opcode->timing)
                 : 0;
    };
    analysis::for_each_dependence(function_, horizon, [&](const Dependence& dependence) {
      if (dependence.later != nullptr && !dependence.later->writes && !dependence.is_excluded &&
          function_.machine->file_of(dependence.later->first).is_listed &&
          !awaits_warpgroup(function_, dependence))
        check_stall(dependence);
    });
  }

  void check_stall(const Dependence& dependence) {
    const Latencies::Pair pair = latencies_.ends_of(function_, dependence);
    const auto known = latencies_.find(pair);
    if (known && dependence.distance >= known->least) return;
    const unsigned needed = latencies_.least_needed(pair);
    const auto finding = [&](std::string_view kind, std::string_view claim, unsigned cycles,
                             std::string_view of) {
      const unsigned missing = cycles - dependence.distance;
      const ir::Register id = std::max(dependence.earlier->first, dependence.later->first);
      return ir::Finding{
          dependence.consumer, dependence.producer, kind,
          concat(function_.machine->name_of(id), " is read ", counted(dependence.distance, "cycle"),
                 " after ", name_(dependence.producer), claim, cycles, of, "; stall ", missing,
                 " more before this"),
          missing};
    };
    // For a debugger, the compiler gives a product a stall of 0 and uses its result at once.
    const ir::Instruction& producer = function_.instructions[dependence.producer];
    const bool pauses = latencies_.operation(producer.opcode->timing).is_product &&
                        Control::of(word_of(producer)).stall == 0;
    if (dependence.distance < needed && !pauses)
      return add(finding("short-stall", ", which takes ", needed, " to write it"));
    const unsigned safe = cycles_for_result(latencies_, function_, dependence);
    if (dependence.distance >= safe) return;
    verdict_.leave_unchecked([&] {
      return finding(ir::kUnprovenDistance, ", and only ", safe, " or more are known to be safe");
    });
  }

  const Lifter& lifter_;
  const Latencies& latencies_;
  const ir::Function& function_;
  const ir::Namer& name_;
  ir::Verdict verdict_;
};

// The value stays until the next instruction that has a register in that slot.
std::optional<StaleReuse> follow_reuse(const ir::Function& function, Index keeper, Index end,
                                       const Access& kept) {
  Index writer = ir::kNowhere;
  for (Index i = keeper; i < end; ++i) {
    const auto accesses = function.accesses_of(function.instructions[i]);
    for (const Access& access : accesses) {
      if (i == keeper || access.writes || access.slot != kept.slot) continue;
      if (writer == ir::kNowhere || access.first != kept.first) return {};
      return StaleReuse{keeper, writer, i, kept};
    }
    for (const Access& access : accesses) {
      if (access.writes && access.meets(kept)) writer = i;
    }
  }
  return {};
}

}  // namespace

unsigned cycles_for_result(const Latencies& latencies, const ir::Function& function,
                           const Dependence& dependence) {
  const unsigned longest =
      latencies.longest_after(function.instructions[dependence.producer].opcode->timing);
  const Latencies::Pair pair = latencies.ends_of(function, dependence);
  const unsigned safe = latencies.least_safe(pair).value_or(longest);
  const auto known = latencies.find(pair);
  if (known && known->least <= safe) return std::min<unsigned>(known->least, longest);
  return std::max(std::min(safe, longest), latencies.least_needed(pair));
}

Word reuse_bit(const Generation& generation, char slot) {
  return slot >= 'a' && slot <= 'd'
             ? isa::lowest_bit(generation.reuse_bits) << (slot - 'a') & generation.reuse_bits
             : 0;
}

std::vector<StaleReuse> find_stale_reuse(const Lifter& lifter, const ir::Function& function) {
  std::vector<StaleReuse> found;
  for (const ir::Block& block : function.blocks) {
    for (Index i = block.first; i < block.end; ++i) {
      const Word word = word_of(function.instructions[i]);
      if ((word & lifter.generation().reuse_bits) == 0 ||
          (lifter.generation().layout.is_wide() && Control::of(word).yield))
        continue;
      for (const Access& access : function.accesses_of(function.instructions[i])) {
        if (access.writes || (word & reuse_bit(lifter.generation(), access.slot)) == 0) continue;
        if (const auto stale = follow_reuse(function, i, block.end, access))
          found.push_back(*stale);
      }
    }
  }
  return found;
}

bool closes_a_group(const ir::Function& function, Index index) {
  const Lifter::Kind& commit = Lifter::kind_of(function.instructions[index]);
  if (commit.event != Lifter::Kind::Event::kCommit) return false;
  for (Index i = index; i-- > function.blocks[function.block_of(index)].first;) {
    const ir::Instruction& earlier = function.instructions[i];
    if (earlier.queue != commit.effects.queue) continue;
    const Lifter::Kind& kind = Lifter::kind_of(earlier);
    return !kind.has("fence") || !kind.properties->memory.empty() || kind.has("commits");
  }
  return true;
}

bool is_awaited_at_once(const ir::Function& function, Index index) {
  const ir::Instruction& instruction = function.instructions[index];
  return index + 1 < function.instructions.size() &&
         ((instruction.result_signals | instruction.source_signals) &
          function.instructions[index + 1].waits.counters()) != 0;
}

ir::Verdict find_hazards(const Lifter& lifter, const ir::Function& function,
                         const ir::Inquiry& inquiry) {
  return Inspector(lifter, function, inquiry).run();
}

}  // namespace unkern::sass
