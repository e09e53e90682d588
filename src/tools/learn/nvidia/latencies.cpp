// Measures what target/nvidia/sass/latencies.h holds.

#include <unkern/learn.h>

#include <set>

#include "input/walk.h"
#include "support/fail.h"
#include "target/nvidia/sass/followers.h"
#include "target/nvidia/sass/lifter.h"
#include "target/nvidia/sass/warpgroups.h"
#include "target/targets.h"

namespace unkern {
namespace {

using analysis::Dependence;
using ir::Access;

using sass::Latencies;

constexpr unsigned kReach = 16;
constexpr unsigned kMatrixReach = 48;
// With so many different registers, and in so large a share of its cases, a pair must stand at its
// least distance for that to be evidence. Libraries hold many copies of one piece of code.
struct Bar {
  std::size_t examples;
  std::size_t cases_for_each;
};
constexpr Bar kLowBar = {40, 10};
constexpr Bar kHighBar = {300, 3};

class Surveyor {
 public:
  explicit Surveyor(const isa::Table& table)
      : lifter_(table, ""), latencies_(lifter_.latencies()) {}

  void count_signals(const sass::Code& code) {
    for (std::size_t i = 0; i < code.size(); ++i) {
      const sass::Lifter::Kind& kind = lifter_.kind_of(code.word(i));
      if (kind.form == nullptr) continue;
      const sass::Control control = sass::Control::of(code.word(i));
      Signals& signals = signals_[kind.timing];
      ++signals.seen;
      signals.possible += kind.has_late_results && kind.may_be_timed ? 1 : 0;
      constexpr unsigned kNone = sass::Control::kNoScoreboard;
      if (control.write_scoreboard != kNone || control.read_scoreboard != kNone) ++signals.given;
      signals.written += control.write_scoreboard != kNone ? 1 : 0;
      signals.has_read |= control.read_scoreboard != kNone;
      std::uint8_t& least = latencies_.operation(kind.timing).stall;
      // With no stall at all, the padding behind a kernel never runs.
      const unsigned stall =
          control.stall != 0 || !code.layout.is_wide() ? std::max(control.stall, 1U) : least;
      if (least == 0 || stall < least) least = stall;
    }
  }

  std::string operations() {
    for (const auto& [operation, signals] : signals_) {
      Latencies::Operation& own = latencies_.operation(operation);
      own.may_signal_write = signals.written != 0 || signals.seen < kLowBar.examples;
      own.always_signals_write = signals.written == signals.seen;
      own.may_signal_read = signals.has_read || signals.seen < kLowBar.examples;
      const bool is_usual =
          2 * signals.given >= signals.possible && signals.given >= kHighBar.examples;
      if (signals.possible == 0 || is_usual) continue;
      // Some hand-written kernels give products the scoreboards of an older chip.
      const std::size_t strays = own.is_product ? signals.possible / kLowBar.cases_for_each : 0;
      const bool is_sure = signals.given <= strays && signals.possible >= kLowBar.examples;
      own.scoreboards = is_sure ? Latencies::Scoreboards::kNever : Latencies::Scoreboards::kSeldom;
    }
    return latencies_.text();
  }

 private:
  struct Signals {
    std::size_t seen = 0;
    std::size_t possible = 0;
    std::size_t given = 0;
    std::size_t written = 0;
    bool has_read = false;
  };

  sass::Lifter lifter_;
  Latencies& latencies_;
  std::map<std::uint16_t, Signals> signals_;
};

class Measurer {
 public:
  Measurer(const isa::Table& table, std::string_view operations) : lifter_(table, operations) {}

  void measure(const sass::Code& code) {
    ir::Function function;
    lifter_.lift(code, {}, function);
    if (code.layout.is_wide()) measure_followers(function);
    const auto horizon = [&](const ir::Instruction& instruction, const Access& /*access*/) {
      const bool is_product = lifter_.latencies().operation(instruction.opcode->timing).is_product;
      return is_product ? kMatrixReach : kReach;
    };
    analysis::for_each_dependence(function, horizon, [&](const Dependence& dependence) {
      // Under other guards the two may never both run, and a wait or a branch takes time of its
      // own.
      const ir::Instruction& producer = function.instructions[dependence.producer];
      const ir::Instruction& consumer = function.instructions[std::min<std::size_t>(
          dependence.consumer, function.instructions.size() - 1)];
      const bool is_direct =
          dependence.is_straight || (dependence.is_forward && dependence.earlier->is_late &&
                                     sass::Lifter::kind_of(producer).has_late_results);
      const auto never_runs = [](const ir::Instruction& instruction) {
        return instruction.is_conditional && instruction.guard == ir::Guard{} &&
               instruction.flow == ir::Flow::kNext;
      };
      if (sass::awaits_warpgroup(function, dependence)) return;
      if (dependence.later == nullptr || !is_direct || never_runs(producer) || never_runs(consumer))
        return;
      if (producer.is_conditional && consumer.is_conditional && consumer.guard != producer.guard)
        return;
      Cases& cases = cases_[lifter_.latencies().ends_of(function, dependence)];
      ++cases.count;
      if (dependence.distance < cases.least)
        cases.least = dependence.distance, cases.at_least = 0, cases.examples.clear();
      if (dependence.distance != cases.least) return;
      ++cases.at_least;
      if (cases.examples.size() < kHighBar.examples)
        cases.examples.insert(code.word(dependence.producer) ^ code.word(dependence.consumer) << 1);
    });
  }

  std::string text() {
    for (const auto& [pair, cases] : cases_) {
      const auto passes = [&, &own = cases](Bar bar) {
        return own.examples.size() >= bar.examples &&
               own.at_least * bar.cases_for_each >= own.count;
      };
      using enum Latencies::Evidence;
      const auto evidence = passes(kHighBar) ? kStrong : passes(kLowBar) ? kFair : kWeak;
      lifter_.latencies().add(pair, {static_cast<std::uint8_t>(cases.least), evidence});
    }
    for (auto& [pair, distances] : followers_) {
      if (distances.size() < kLowBar.examples) continue;
      const auto quartile = distances.begin() + std::ssize(distances) / 4;
      std::ranges::nth_element(distances, quartile);
      lifter_.latencies().operation(pair.first).followers[pair.second] = *quartile;
    }
    return lifter_.latencies().text();
  }

 private:
  void measure_followers(const ir::Function& function) {
    const auto operation_of = [&](ir::Index i) { return function.instructions[i].opcode->timing; };
    for (ir::Index fence = 0; fence < function.instructions.size(); ++fence) {
      sass::Latencies::Operation& own = lifter_.latencies().operation(operation_of(fence));
      if (const auto next = sass::next_product(lifter_.latencies(), function, fence))
        own.cadence =
            own.cadence != 0 ? std::min<unsigned>(own.cadence, next->distance) : next->distance;
      if (!sass::holds_up_followers(function.instructions[fence])) continue;
      std::set<std::uint16_t> met;
      sass::for_each_follower(function, fence, [&](ir::Index index, unsigned distance) {
        if (index != ir::kNowhere && met.insert(operation_of(index)).second)
          followers_[{operation_of(fence), operation_of(index)}].push_back(distance);
      });
    }
  }

  struct Cases {
    unsigned least = ~0U;
    std::size_t at_least = 0;
    std::size_t count = 0;
    std::set<isa::Word> examples;
  };

  sass::Lifter lifter_;
  std::map<Latencies::Pair, Cases> cases_;
  std::map<std::pair<std::uint16_t, std::uint16_t>, std::vector<std::uint8_t>> followers_;
};

}  // namespace

std::string learn_latencies(const std::string& arch, std::span<const std::filesystem::path> files) {
  const Table table = target::choose_table({}, arch);
  const sass::Generation& generation = sass::generation_of(arch);
  if (table.gcn() != nullptr || generation.layout.scheduling != sass::Scheduling::kScoreboards)
    fail("latencies are learned for sm_50 and later");
  const unsigned sm = sass::sm_number(arch);
  const auto for_each_kernel = [&](const std::function<void(const sass::Code&)>& take) {
    const auto access = [&](const Image& image) {
      // Code for an earlier one of the family runs here too. That for `a` runs on one chip alone,
      // which only in sm_90 is the whole family.
      const unsigned own = sass::sm_number(image.arch);
      const bool is_wanted = image.kind == ImageKind::kCubin && own / 10 == sm / 10 && own <= sm &&
                             (!image.arch.ends_with('a') || own == 90);
      return is_wanted ? input::Access::kWhole : input::Access::kSkip;
    };
    const auto visit = [&](const input::Piece& piece, TextBuffer& /*out*/) {
      for (const Kernel* kernel : piece.kernels) take(sass::Code(generation, kernel->code));
    };
    for (const std::filesystem::path& file : files) {
      const Binary binary = Binary::load(file);
      if (std::ranges::count(binary.images(), input::Access::kWhole, access) == 0) continue;
      const auto ignore = [](const input::Piece& /*piece*/, std::string_view /*text*/) {};
      input::walk(binary, {.threads = 1}, {access, input::stateless(visit), ignore});
    }
  };
  Surveyor surveyor(table.impl());
  for_each_kernel([&](const sass::Code& code) { surveyor.count_signals(code); });
  Measurer measurer(table.impl(), surveyor.operations());
  for_each_kernel([&](const sass::Code& code) { measurer.measure(code); });
  return concat("# sm_", sm, "\n", measurer.text());
}

}  // namespace unkern
