#include "transform/schedule.h"

#include "ir/target.h"
#include "support/strings.h"
#include "support/text.h"

namespace unkern::transform {
namespace {

// Waits on counters come first, and then the wait states that those have not made up for.
constexpr int kMostRounds = 8;

// Each goes behind the labels of its place, and before the marks that belong to the instruction.
void insert(ir::Function& function, std::span<const ir::Insertion> insertions,
            std::vector<ir::Index>& origins) {
  const std::vector<ir::Index> earlier = std::exchange(origins, {});
  std::vector<ir::Instruction> instructions;
  instructions.reserve(function.instructions.size() + insertions.size());
  std::vector<ir::Mark> marks;
  std::vector<ir::Mark> bound;
  const auto place = [&](ir::Mark mark) {
    mark.before = instructions.size();
    marks.push_back(mark);
  };
  const auto add = [&](const ir::Instruction& instruction, ir::Index origin) {
    instructions.push_back(instruction);
    origins.push_back(origin);
  };
  const auto is_due = [&](ir::Index index) {
    return !insertions.empty() && insertions.front().before == index;
  };

  function.for_each_line(
      [&](const ir::Mark& mark) {
        (mark.is_bound && is_due(mark.before)) ? bound.push_back(mark) : place(mark);
      },
      [&](ir::Index index) {
        const ir::Instruction& old = function.instructions[index];
        const ir::Index origin = earlier.empty() ? index : earlier[index];
        ir::Instruction own = old;
        const auto take_line = [&] {
          auto line = ir::Instruction::written(old.prefix.substr(0, 0), insertions.front().text);
          line.is_open = true;
          insertions = insertions.subspan(1);
          return line;
        };
        while (is_due(index) && !insertions.front().follows) {
          if (insertions.front().replaces) {
            own = take_line();
          } else {
            add(take_line(), ir::kNowhere);
          }
        }
        std::ranges::for_each(std::exchange(bound, {}), place);
        add(own, origin);
        while (is_due(index)) add(take_line(), ir::kNowhere);
      });
  function.instructions = std::move(instructions);
  function.marks = std::move(marks);
}

// A label would follow what is inserted.
void refuse_numbers(const ir::Function& function, std::string_view inserted, Faults& faults) {
  for (const ir::Instruction& instruction : function.instructions) {
    if (function.target->leads_to_a_number(
            trim(instruction.text.substr(0, instruction.text.find(';'))))) {
      faults.list.push_back(
          {instruction.line(),
           concat("`", inserted, "` must go into this function, and a number would not follow"),
           {"insert a label, and branch to that"}});
      return;
    }
  }
}

}  // namespace

std::vector<ir::Index> schedule(ir::Function& function, Faults& faults) {
  std::vector<ir::Index> origins;
  if (std::ranges::none_of(function.instructions, &ir::Instruction::is_open)) return origins;
  for (int round = 0; round < kMostRounds && faults.list.empty(); ++round) {
    const std::vector<ir::Insertion> insertions = function.target->schedule(function, faults);
    if (round == 0 && !insertions.empty()) refuse_numbers(function, insertions[0].text, faults);
    if (insertions.empty() || !faults.list.empty()) break;
    insert(function, insertions, origins);
    function.target->assemble(function, faults);
  }
  for (ir::Instruction& instruction : function.instructions) instruction.is_open = false;
  return origins;
}

}  // namespace unkern::transform
