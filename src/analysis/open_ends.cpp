#include "analysis/open_ends.h"

#include <algorithm>
#include <utility>

#include "ir/target.h"
#include "support/strings.h"

namespace unkern::analysis {
namespace {

bool is_filler(const Instruction& instruction) {
  return instruction.opcode->has("filler") && !instruction.is_conditional;
}

bool is_fatal_trap(const Function& function, Index index) {
  const std::string_view trap = function.target->vendor.fatal_trap;
  const std::string text = function.target->text_of(function, index) + ' ';
  return text.starts_with(trap) && !is_digit(text[trap.size()]);
}

// Where the padding before `end` starts. Behind its last function, NVIDIA's code has one branch to
// itself among the no-ops. Any other such branch is an endless loop of the program's own.
Index find_padding(const Function& function, Index first, Index end) {
  for (bool may_spin = end == function.instructions.size(); end > first; --end) {
    const Instruction& instruction = function.instructions[end - 1];
    const bool spins = instruction.flow == Flow::kBranch && instruction.target == end - 1 &&
                       !instruction.is_conditional;
    if (spins ? !std::exchange(may_spin, false)
              : instruction.flow == Flow::kPop || !is_filler(instruction))
      break;
  }
  return end;
}

bool falls_through(const Instruction& instruction) {
  return instruction.is_conditional || instruction.flow == Flow::kNext ||
         instruction.flow == Flow::kCall || instruction.flow == Flow::kPush ||
         instruction.flow == Flow::kMark;
}

}  // namespace

std::size_t count_exits(const Function& function) {
  return std::ranges::count_if(function.blocks, [&](const Block& block) {
    const Flow flow = function.instructions[block.end - 1].flow;
    return block.is_reached && (flow == Flow::kExit || flow == Flow::kReturn);
  });
}

std::vector<OpenEnd> find_open_ends(const Function& function) {
  const std::vector<Block>& blocks = function.blocks;
  std::vector<OpenEnd> ends;
  std::vector<Index> paddings;  // by function
  for (std::size_t i = 0; i < function.subroutines.size(); ++i) {
    const Index first = function.subroutines[i].start;
    const bool is_last = i + 1 == function.subroutines.size();
    paddings.push_back(
        find_padding(function, first,
                     is_last ? function.instructions.size() : function.subroutines[i + 1].start));
    if (paddings.back() == first) ends.push_back({OpenEnd::Kind::kRunsOn, first});
  }

  for (const Block& block : blocks) {
    const Index padding = paddings[block.subroutine];
    if (!block.is_reached || block.first >= padding) continue;
    const Index last = std::min(block.end, padding) - 1;
    const Instruction& instruction = function.instructions[last];
    const auto is_padding = [&](BlockIndex index) {
      return blocks[index].first >= paddings[blocks[index].subroutine];
    };
    if (last + 1 == padding && falls_through(instruction)) {
      if (!instruction.is_conditional && is_fatal_trap(function, last)) continue;
      const bool may_not_return = instruction.flow == Flow::kCall || instruction.is_unknown;
      ends.push_back({may_not_return ? OpenEnd::Kind::kAfterCall : OpenEnd::Kind::kRunsOn, last});
    } else if ((instruction.flow == Flow::kBranch && instruction.target == kNowhere) ||
               (instruction.flow != Flow::kTableJump &&
                std::ranges::any_of(block.successors, is_padding))) {
      ends.push_back({OpenEnd::Kind::kBranch, last});
    }
  }
  return ends;
}

}  // namespace unkern::analysis
