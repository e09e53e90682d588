#include <unkern/editable.h>

#include "editable/blocks.h"
#include "editable/rename.h"
#include "editable/session.h"
#include "support/fail.h"
#include "support/strings.h"
#include "target/amdgpu/gcn/properties.h"
#include "target/nvidia/sass/properties.h"

namespace unkern {
namespace {

template <typename Instruction>
auto& operand_of(Instruction& instruction, std::size_t index) {
  if (index >= instruction.operands.size())
    fail(instruction.opcode, " has no operand ", index, " among ", instruction.operands.size());
  return instruction.operands[index];
}

template <typename Change>
void change_in_place(const editable::Hold& hold, editable::Lines::Id line, const Change& change) {
  const std::scoped_lock lock(hold.session->mutex);
  ir::Instruction instruction = hold.code->instruction(line);
  within([&] { return hold.code->name(); }, [&] { change(instruction); });
  hold.code->rewrite({{line, std::move(instruction)}});
  hold.session->keep(hold.code);
}

std::optional<unsigned> barrier_or_none(unsigned field) {
  return field != sass::Control::kNoBarrier ? std::optional(field) : std::nullopt;
}

unsigned at_most(unsigned value, unsigned most, std::string_view what) {
  if (value > most) fail("a ", what, " is at most ", most, ", not ", value);
  return value;
}

sass::Control fields_of(const ControlCode& control) {
  const auto barrier = [](std::optional<unsigned> number) {
    return number ? at_most(*number, sass::Control::kBarriers - 1, "barrier's number")
                  : sass::Control::kNoBarrier;
  };
  return {
      .stall = at_most(control.stall, sass::kLongestStall, "stall"),
      .yield = control.yields,
      .write_barrier = barrier(control.write_barrier),
      .read_barrier = barrier(control.read_barrier),
      .wait_mask = at_most(control.wait_mask, (1 << sass::Control::kBarriers) - 1, "wait mask")};
}

std::vector<std::string> accessed(const editable::Hold& hold, editable::Lines::Id line,
                                  bool writes) {
  const std::scoped_lock lock(hold.session->mutex);
  const auto [program, step] = hold.code->effects_of(line);
  analysis::RegisterSet set = step.is_unknown ? program.everything : analysis::RegisterSet();
  for (const analysis::Access& access : program.accesses_of(step)) {
    if (access.writes == writes) set.insert(access.first, access.count);
  }
  return listing::register_names(*program.machine, set);
}

}  // namespace

EditableInstruction::EditableInstruction(std::shared_ptr<const editable::Hold> hold,
                                         std::uint32_t line)
    : hold_(std::move(hold)), line_(line) {}

std::string_view EditableInstruction::text() const {
  const std::scoped_lock lock(hold_->session->mutex);
  return trim(hold_->code->lines()[line_].text);
}

std::string_view EditableInstruction::guard() const { return editable::guard_in(text()); }
std::string_view EditableInstruction::mnemonic() const { return editable::mnemonic_in(text()); }

std::vector<std::string_view> EditableInstruction::modifiers() const {
  return hold_->code->syntax().split(text()).modifiers;
}

std::vector<std::string_view> EditableInstruction::operands() const {
  return hold_->code->syntax().split(text()).operands;
}

OperandKind EditableInstruction::operand_kind(std::size_t index) const {
  const std::scoped_lock lock(hold_->session->mutex);
  const ir::Instruction instruction = hold_->code->decoded_instruction(line_);
  return operand_of(instruction, index).kind;
}

OperandValue EditableInstruction::operand_value(std::size_t index) const {
  const std::scoped_lock lock(hold_->session->mutex);
  const ir::Instruction instruction = hold_->code->decoded_instruction(line_);
  return operand_of(instruction, index).value;
}

std::vector<std::string> EditableInstruction::operand_registers(std::size_t index) const {
  const std::scoped_lock lock(hold_->session->mutex);
  const ir::Instruction instruction = hold_->code->decoded_instruction(line_);
  return operand_of(instruction, index).register_names();
}

void EditableInstruction::set_guard(std::string_view guard) const {
  change_in_place(*hold_, line_, [&](ir::Instruction& instruction) {
    if (hold_->code->is_amd() && !guard.empty()) fail("AMD's instructions have no guards");
    guard.remove_prefix(guard.starts_with('@') ? 1 : 0);
    instruction.guard.reset();
    if (!guard.empty()) instruction.guard = ir::Operand{.text = std::string(guard)};
  });
}

void EditableInstruction::set_mnemonic(std::string_view mnemonic) const {
  change_in_place(*hold_, line_,
                  [&](ir::Instruction& instruction) { instruction.opcode = mnemonic; });
}

void EditableInstruction::set_modifiers(std::vector<std::string> modifiers) const {
  change_in_place(*hold_, line_, [&](ir::Instruction& instruction) {
    // The second opcode of a dual instruction is listed first among them.
    for (ir::Operand& operand : instruction.operands) {
      if (operand.separator.find("::") == std::string::npos) continue;
      if (modifiers.empty()) fail("a dual instruction needs its second mnemonic");
      operand.separator = concat(" :: ", modifiers[0], " ");
      modifiers.erase(modifiers.begin());
    }
    instruction.modifiers = std::move(modifiers);
  });
}

void EditableInstruction::set_operands(const std::vector<std::string>& operands) const {
  change_in_place(*hold_, line_, [&](ir::Instruction& instruction) {
    instruction.operands.resize(operands.size(), {.separator = ", "});
    for (std::size_t i = 0; i < operands.size(); ++i) instruction.operands[i].text = operands[i];
    if (!operands.empty()) instruction.operands[0].separator = " ";
  });
}

void EditableInstruction::set_operand(std::size_t index, std::string_view text) const {
  change_in_place(*hold_, line_, [&](ir::Instruction& instruction) {
    operand_of(instruction, index).text = text;
  });
}

void EditableInstruction::set_operand_value(std::size_t index, const OperandValue& value) const {
  change_in_place(*hold_, line_, [&](ir::Instruction& instruction) {
    instruction = hold_->code->decoded_instruction(line_);
    operand_of(instruction, index).set_value(value);
  });
}

void EditableInstruction::set_operand_registers(std::size_t index,
                                                const std::vector<std::string>& names) const {
  change_in_place(*hold_, line_, [&](ir::Instruction& instruction) {
    instruction = hold_->code->decoded_instruction(line_);
    ir::Operand& operand = operand_of(instruction, index);
    const std::size_t count = operand.register_names().size();
    if (std::ranges::count(names, "") != 0) fail("a register needs a name");
    if (names.size() == operand.registers.size()) return operand.move_registers(names);
    if (names.size() != count)
      fail("`", printable(operand.text), "` has ", counted(count, "register"));
    operand.move_registers(editable::firsts_for(operand, names));
  });
}

std::vector<MemoryAccess> EditableInstruction::memory() const {
  const std::vector<std::string_view> views = modifiers();
  const std::vector<std::string> own(views.begin(), views.end());
  return hold_->code->is_amd() ? gcn::memory_of(mnemonic(), own) : sass::memory_of(mnemonic(), own);
}

std::vector<EditableInstruction> EditableInstruction::at_steps(
    std::span<const std::uint32_t> steps) const {
  std::vector<EditableInstruction> found;
  for (const analysis::StepIndex step : steps) {
    if (const auto line = hold_->code->line_at(step)) found.push_back({hold_, *line});
  }
  return found;
}

std::optional<EditableInstruction> EditableInstruction::target() const {
  const std::scoped_lock lock(hold_->session->mutex);
  const analysis::StepIndex step = hold_->code->step_of(line_);
  const analysis::StepIndex target = hold_->code->analysis().program.steps[step].target;
  const auto line = target != analysis::kNowhere ? hold_->code->line_at(target) : std::nullopt;
  return line ? std::optional(EditableInstruction(hold_, *line)) : std::nullopt;
}

BasicBlock EditableInstruction::block() const {
  const std::scoped_lock lock(hold_->session->mutex);
  const analysis::StepIndex step = hold_->code->step_of(line_);
  return editable::describe_block(*hold_->code, hold_->code->analysis().graph.block_of(step));
}

std::vector<EditableInstruction> EditableInstruction::producers(std::string_view name) const {
  const std::scoped_lock lock(hold_->session->mutex);
  editable::Code& code = *hold_->code;
  const auto id = editable::register_named(*code.analysis().program.machine, name);
  return at_steps(code.def_use().producers(code.step_of(line_), id));
}

std::vector<EditableInstruction> EditableInstruction::consumers(std::string_view name) const {
  const std::scoped_lock lock(hold_->session->mutex);
  editable::Code& code = *hold_->code;
  const auto id = editable::register_named(*code.analysis().program.machine, name);
  return at_steps(code.def_use().consumers(code.step_of(line_), id));
}

std::string EditableInstruction::line() const {
  const std::scoped_lock lock(hold_->session->mutex);
  const editable::Line& line = hold_->code->lines()[line_];
  return concat(line.prefix, line.text);
}

bool EditableInstruction::is_removed() const {
  const std::scoped_lock lock(hold_->session->mutex);
  return !hold_->code->lines().index_of(line_);
}

std::size_t EditableInstruction::index() const {
  const std::scoped_lock lock(hold_->session->mutex);
  return hold_->code->index_of(line_);
}

std::uint64_t EditableInstruction::offset() const {
  const std::scoped_lock lock(hold_->session->mutex);
  return hold_->code->offset_of(line_);
}

std::optional<ControlCode> EditableInstruction::control() const {
  const std::scoped_lock lock(hold_->session->mutex);
  const std::optional<sass::Control> control = hold_->code->control_of(line_);
  if (!control) return {};
  return ControlCode{control->wait_mask, barrier_or_none(control->read_barrier),
                     barrier_or_none(control->write_barrier), control->yield, control->stall};
}

void EditableInstruction::set_control(const ControlCode& control) const {
  const std::scoped_lock lock(hold_->session->mutex);
  hold_->code->set_control(line_, fields_of(control));
  hold_->session->keep(hold_->code);
}

void EditableInstruction::set_stall(unsigned cycles) const {
  const std::scoped_lock lock(hold_->session->mutex);
  hold_->code->set_stall(line_, at_most(cycles, sass::kLongestStall, "stall"));
  hold_->session->keep(hold_->code);
}

bool EditableInstruction::has_known_effects() const {
  const std::scoped_lock lock(hold_->session->mutex);
  return !hold_->code->effects_of(line_).second.is_unknown;
}

std::vector<std::string> EditableInstruction::reads() const {
  return accessed(*hold_, line_, false);
}

std::vector<std::string> EditableInstruction::writes() const {
  return accessed(*hold_, line_, true);
}

std::vector<std::string> EditableInstruction::free_registers() const {
  const std::scoped_lock lock(hold_->session->mutex);
  return hold_->code->free_registers(line_);
}

bool EditableInstruction::operator==(const EditableInstruction& other) const {
  return hold_->code == other.hold_->code && line_ == other.line_;
}

std::size_t EditableInstruction::hash() const {
  return std::hash<const void*>()(hold_->code.get()) + line_;
}

}  // namespace unkern
