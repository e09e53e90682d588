#include "edit/open_ends.h"

#include <algorithm>
#include <utility>

#include "support/strings.h"

namespace unkern::edit {
namespace {

using analysis::Flow;
using analysis::Step;
using analysis::StepIndex;

constexpr std::string_view kFillers[] = {"NOP", "s_nop", "s_code_end"};
// The other traps are for debuggers, and come back.
constexpr std::string_view kFatalTraps[] = {"BPT.TRAP", "s_trap 2"};

bool is_among(const listing::Analysis& code, StepIndex step,
              std::span<const std::string_view> starts) {
  const std::string text = code.text_of(step) + ' ';
  return std::ranges::any_of(starts, [&](std::string_view start) {
    return text.starts_with(start) && !is_digit(text[start.size()]);
  });
}

// Where the padding before `end` starts. Behind its last function, NVIDIA's code has one branch to
// itself among the no-ops. Any other such branch is an endless loop of the program's own.
StepIndex find_padding(const listing::Analysis& code, StepIndex first, StepIndex end) {
  for (bool may_spin = end == code.program.steps.size(); end > first; --end) {
    const Step& step = code.program.steps[end - 1];
    const bool spins = step.flow == Flow::kBranch && step.target == end - 1 && !step.is_conditional;
    if (spins ? !std::exchange(may_spin, false)
              : step.flow == Flow::kPop || !is_among(code, end - 1, kFillers))
      break;
  }
  return end;
}

bool falls_through(const Step& step) {
  return step.is_conditional || step.flow == Flow::kNext || step.flow == Flow::kCall ||
         step.flow == Flow::kPush || step.flow == Flow::kMark;
}

}  // namespace

std::size_t count_exits(const listing::Analysis& code) {
  return std::ranges::count_if(code.graph.blocks, [&](const analysis::Block& block) {
    const Flow flow = code.program.steps[block.end - 1].flow;
    return block.is_reached && (flow == Flow::kExit || flow == Flow::kReturn);
  });
}

std::vector<OpenEnd> find_open_ends(const listing::Analysis& code) {
  const analysis::Program& program = code.program;
  const std::vector<analysis::Block>& blocks = code.graph.blocks;
  std::vector<OpenEnd> ends;
  std::vector<StepIndex> paddings;  // by function
  for (std::size_t i = 0; i < code.graph.functions.size(); ++i) {
    const StepIndex first = program.entries[i].step;
    const bool is_last = i + 1 == program.entries.size();
    paddings.push_back(
        find_padding(code, first, is_last ? program.steps.size() : program.entries[i + 1].step));
    if (paddings.back() == first) ends.push_back({OpenEnd::Kind::kRunsOn, first});
  }

  for (const analysis::Block& block : blocks) {
    const StepIndex padding = paddings[block.function];
    if (!block.is_reached || block.first >= padding) continue;
    const StepIndex last = std::min(block.end, padding) - 1;
    const Step& step = program.steps[last];
    const auto is_padding = [&](analysis::BlockIndex index) {
      return blocks[index].first >= paddings[blocks[index].function];
    };
    if (last + 1 == padding && falls_through(step)) {
      if (!step.is_conditional && is_among(code, last, kFatalTraps)) continue;
      const bool may_not_return = step.flow == Flow::kCall || step.is_unknown;
      ends.push_back({may_not_return ? OpenEnd::Kind::kAfterCall : OpenEnd::Kind::kRunsOn, last});
    } else if ((step.flow == Flow::kBranch && step.target == analysis::kNowhere) ||
               (step.flow != Flow::kTableJump &&
                std::ranges::any_of(block.successors, is_padding))) {
      ends.push_back({OpenEnd::Kind::kBranch, last});
    }
  }
  return ends;
}

}  // namespace unkern::edit
