#include <unkern/editable.h>

#include "base/fail.h"
#include "editable/session.h"
#include "editable/spelling.h"
#include "isa/strings.h"

namespace unkern {
namespace {

editable::Parts parts_of(const editable::Hold& hold, std::string_view text) {
  return hold.code->is_amd() ? editable::amd_parts(text) : editable::nvidia_parts(text);
}

std::optional<unsigned> barrier_or_none(unsigned field) {
  return field != sass::Control::kNoBarrier ? std::optional(field) : std::nullopt;
}

unsigned at_most(unsigned value, unsigned most, std::string_view what) {
  if (value > most) base::fail("a ", what, " is at most ", most, ", not ", value);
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
    : hold_(std::move(hold)), line_(line), text_(isa::trim(hold_->code->lines()[line].text)) {}

std::string_view EditableInstruction::guard() const { return editable::guard_in(text_); }
std::string_view EditableInstruction::mnemonic() const { return editable::mnemonic_in(text_); }

std::vector<std::string_view> EditableInstruction::modifiers() const {
  return parts_of(*hold_, text_).modifiers;
}

std::vector<std::string_view> EditableInstruction::operands() const {
  return parts_of(*hold_, text_).operands;
}

std::string EditableInstruction::line() const {
  const std::scoped_lock lock(hold_->session->mutex);
  const editable::Line& line = hold_->code->lines()[line_];
  return base::concat(line.prefix, line.text);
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
  editable::Code& code = *hold_->code;
  const analysis::StepIndex step = code.step_of(line_);
  return listing::register_names(*code.analysis().program.machine, code.liveness().free_at(step));
}

bool EditableInstruction::operator==(const EditableInstruction& other) const {
  return hold_->code == other.hold_->code && line_ == other.line_;
}

std::size_t EditableInstruction::hash() const {
  return std::hash<const void*>()(hold_->code.get()) + line_;
}

}  // namespace unkern
