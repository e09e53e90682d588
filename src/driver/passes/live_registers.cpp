#include "driver/passes/live_registers.h"

namespace unkern::passes {

using analysis::LooseInstruction;

namespace {

bool moves_restrictions(const ir::Effects& instruction) {
  const ir::Properties* properties = instruction.opcode->properties;
  return properties == nullptr || properties->has("converges") ||
         properties->value_of("writes") == "B" || properties->value_of("lanes") == "warpgroup";
}

}  // namespace

LiveRegisters::LiveRegisters(std::shared_ptr<const ir::Function> function,
                             std::vector<ir::Index> homes, bool follows_edits)
    : function_(std::move(function)),
      margin_(*function_),
      homes_(std::move(homes)),
      follows_edits_(follows_edits) {}

std::vector<std::string> LiveRegisters::free_at(const Lines& lines, std::size_t index) {
  const ir::Function& function = *function_;
  const ir::Index home = homes_[lines.at(index)];
  if (!follows_edits_) return function.machine->names_of(margin_.free_at(home));
  std::size_t first = index;
  while (first != 0 && homes_[lines.at(first - 1)] == home) --first;
  ir::RegisterSet free = function.everything;
  free -= margin_.liveness().taken_at(home, index - first);
  return function.machine->names_of(free -= margin_.liveness().withheld_at(home));
}

LooseInstruction LiveRegisters::instruction_for(Lines::Id id) const {
  if (const auto instruction = added_.find(id); instruction != added_.end())
    return instruction->second;
  const ir::Instruction& instruction = function_->instructions[homes_[id]];
  const auto accesses = function_->accesses_of(instruction);
  return {instruction, {accesses.begin(), accesses.end()}};
}

// A register that the kernel did not have would change what is free everywhere, and so may the
// instructions of a warpgroup and those that make threads meet.
bool LiveRegisters::is_plain(const ir::Effects& instruction,
                             std::span<const ir::Access> accesses) const {
  const auto is_known = [&](const ir::Access& access) {
    const unsigned end = access.first + access.count;
    return function_->everything.next(false, access.first, end) == end;
  };
  return instruction.flow == ir::Flow::kNext && !instruction.is_unknown &&
         !moves_restrictions(instruction) && std::ranges::all_of(accesses, is_known);
}

bool LiveRegisters::follow(const Lines& lines, std::size_t index, const ir::Function& added,
                           Lines::Id neighbour, bool come_before) {
  const ir::Index home = homes_[neighbour];
  if (!follows_edits_ || home == ir::kNowhere) return false;
  if (const LooseInstruction old = instruction_for(neighbour);
      !come_before && !is_plain(old.effects, old.accesses))
    return false;
  homes_.resize(lines.ids(), ir::kNowhere);
  for (std::size_t i = 0; i < added.instructions.size(); ++i) {
    const auto accesses = added.accesses_of(added.instructions[i]);
    if (!is_plain(added.instructions[i], accesses)) return false;
    homes_[lines.at(index + i)] = home;
    added_[lines.at(index + i)] = {added.instructions[i], {accesses.begin(), accesses.end()}};
  }

  while (index != 0 && homes_[lines.at(index - 1)] == home) --index;
  std::vector<LooseInstruction> instructions;
  for (; index < lines.size() && homes_[lines.at(index)] == home; ++index)
    instructions.push_back(instruction_for(lines.at(index)));
  margin_.liveness().replace(home, std::move(instructions));
  return true;
}

}  // namespace unkern::passes
