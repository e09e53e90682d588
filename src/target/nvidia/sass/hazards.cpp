#include "target/nvidia/sass/hazards.h"

namespace unkern::sass {
namespace {

using analysis::Access;
using analysis::Encounter;
using analysis::Step;
using analysis::StepIndex;

class Inspector {
 public:
  Inspector(Effects& effects, const Code& code, const analysis::Program& program,
            const analysis::Graph& graph, const analysis::Namer& name)
      : effects_(effects),
        latencies_(effects.latencies()),
        code_(code),
        program_(program),
        graph_(graph),
        name_(name) {}

  analysis::Verdict run() && {
    if (code_.layout.scheduling == Scheduling::kByte) check_textures();
    if (code_.layout.scheduling != Scheduling::kBarriers) return std::move(verdict_);
    verdict_.unchecked = std::ranges::count_if(program_.steps, &Step::is_unknown);
    check_barriers();
    check_stalls();
    for (const auto& [keeper, writer, reader, access] :
         find_stale_reuse(effects_, code_, program_, graph_)) {
      add({reader, keeper, "stale-reuse",
           concat(program_.machine->name_of(access.first), " is read as ", name_(keeper),
                  " kept it, though ", writer == keeper ? "that" : name_(writer),
                  " has since written it; remove that `.reuse`")});
    }
    verdict_.settle();
    return std::move(verdict_);
  }

 private:
  void add(analysis::Finding finding) {
    if (graph_.blocks[graph_.block_of(finding.other)].is_reached)
      verdict_.findings.push_back(std::move(finding));
  }

  // Kepler's stalls are not known.
  void check_textures() {
    for (const analysis::Unawaited& found :
         find_unawaited(program_, graph_, analysis::Leaning::kTrusting))
      add(describe(program_, found, name_, "put `TEXDEPBAR 0x0` before this"));
    verdict_.unchecked = code_.size();
    verdict_.settle();
  }

  void check_barriers() {
    for (const analysis::Unawaited& found :
         find_unawaited(program_, graph_, analysis::Leaning::kTrusting)) {
      const std::string fix = found.counter < Control::kBarriers
                                  ? concat("wait on barrier ", found.counter, " here")
                                  : concat("give that a ", found.is_result ? "write" : "read",
                                           " barrier, and wait on it here");
      add(describe(program_, found, name_, fix));
    }
    for (StepIndex i = 0; i < program_.steps.size(); ++i) {
      if (program_.steps[i].cycles < kBarrierLatency && is_awaited_at_once(program_, i) &&
          effects_.kind_of(code_.word(i + 1)).mnemonic != "DEPBAR") {
        add({i + 1, i, "short-stall",
             concat("this waits on a barrier that ", name_(i),
                    " has not yet set; give that a stall of ", kBarrierLatency)});
      }
    }
  }

  void check_stalls() {
    constexpr unsigned kUsualReach = 15;
    const auto horizon = [&](const Step& step, const Access& access) {
      return access.writes && !access.is_late
                 ? std::max<unsigned>(latencies_.operation(step.operation).result_reach,
                                      kUsualReach)
                 : 0;
    };
    for_each_encounter(program_, graph_, horizon, [&](const Encounter& encounter) {
      if (encounter.later != nullptr && !encounter.later->writes && !encounter.is_excluded &&
          program_.machine->file_of(encounter.later->first).is_listed)
        check_stall(encounter);
    });
  }

  void check_stall(const Encounter& encounter) {
    const Latencies::Pair pair = latencies_.ends_of(program_, encounter);
    const auto known = latencies_.find(pair);
    if (known && encounter.distance >= known->least) return;
    const unsigned needed = latencies_.least_needed(pair);
    if (encounter.distance >= needed) {
      ++verdict_.unchecked;
      return;
    }
    const std::string id =
        program_.machine->name_of(std::max(encounter.earlier->first, encounter.later->first));
    add({encounter.consumer, encounter.producer, "short-stall",
         concat(id, " is read ", counted(encounter.distance, "cycle"), " after ",
                name_(encounter.producer), ", which takes ", needed, " to write it; stall ",
                needed - encounter.distance, " more before this")});
  }

  Effects& effects_;
  const Latencies& latencies_;
  const Code& code_;
  const analysis::Program& program_;
  const analysis::Graph& graph_;
  const analysis::Namer& name_;
  analysis::Verdict verdict_;
};

// The value stays until the next instruction that has a register in that slot.
std::optional<StaleReuse> follow_reuse(const analysis::Program& program, StepIndex keeper,
                                       StepIndex end, const Access& kept) {
  StepIndex writer = analysis::kNowhere;
  for (StepIndex i = keeper; i < end; ++i) {
    const auto accesses = program.accesses_of(program.steps[i]);
    for (const Access& access : accesses) {
      if (i == keeper || access.writes || access.slot != kept.slot) continue;
      if (writer == analysis::kNowhere || access.first != kept.first) return {};
      return StaleReuse{keeper, writer, i, kept};
    }
    for (const Access& access : accesses) {
      if (access.writes && access.meets(kept)) writer = i;
    }
  }
  return {};
}

}  // namespace

Word reuse_bit(const Generation& generation, char slot) {
  return slot >= 'a' && slot <= 'd'
             ? isa::lowest_bit(generation.reuse_bits) << (slot - 'a') & generation.reuse_bits
             : 0;
}

std::vector<StaleReuse> find_stale_reuse(const Effects& effects, const Code& code,
                                         const analysis::Program& program,
                                         const analysis::Graph& graph) {
  std::vector<StaleReuse> found;
  for (const analysis::Block& block : graph.blocks) {
    for (StepIndex i = block.first; i < block.end; ++i) {
      const Word word = code.word(i);
      if ((word & effects.generation().reuse_bits) == 0 ||
          (code.layout.is_wide() && Control::of(word).yield))
        continue;
      for (const Access& access : program.accesses_of(program.steps[i])) {
        if (access.writes || (word & reuse_bit(effects.generation(), access.slot)) == 0) continue;
        if (const auto stale = follow_reuse(program, i, block.end, access)) found.push_back(*stale);
      }
    }
  }
  return found;
}

bool is_awaited_at_once(const analysis::Program& program, StepIndex index) {
  const Step& step = program.steps[index];
  return index + 1 < program.steps.size() && ((step.result_signals | step.source_signals) &
                                              program.steps[index + 1].waits.counters()) != 0;
}

analysis::Verdict find_hazards(Effects& effects, const Code& code, const analysis::Program& program,
                               const analysis::Graph& graph, const analysis::Namer& name) {
  return Inspector(effects, code, program, graph, name).run();
}

}  // namespace unkern::sass
