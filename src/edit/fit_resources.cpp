#include "edit/fit_resources.h"

#include "target/nvidia/sass/code.h"

namespace unkern::edit {
namespace {

using nvidia::EditableCubin;
using nvidia::FunctionRecords;

std::string raised(const EditableCubin& cubin, std::size_t kernel, std::string_view what,
                   std::uint64_t from, std::uint64_t to) {
  return concat(quote_name(cubin.name_of(kernel)), ": raised the ", what, " from ", from, " to ",
                to);
}

void set_registers(EditableCubin& cubin, FunctionRecords& records, std::size_t kernel,
                   std::uint32_t count) {
  records.set(kernel, nvidia::kRegisterCount, count);
  if (nvidia::small_attribute(cubin, kernel, nvidia::kRegisterLimit).value_or(count) < count) {
    nvidia::set_small_attribute(cubin, kernel, nvidia::Format::kHalf, nvidia::kRegisterLimit,
                                count);
  }
}

bool makes_calls(const EditableCubin& cubin, std::size_t kernel, sass::Roles& roles) {
  const sass::Code code(cubin.generation(), cubin.code_of(kernel));
  for (std::size_t i = 0; i < code.size(); ++i) {
    const sass::Role role = roles.of(code.word(i));
    if (role == sass::Role::kCall || role == sass::Role::kAbsoluteJump) return true;
  }
  return false;
}

}  // namespace

std::optional<Growth> fit_resources(EditableCubin& cubin, FunctionRecords& records,
                                    std::size_t kernel, const listing::KernelDraft& draft,
                                    const sass::Needs& needs, std::vector<Fault>& notes) {
  const auto note = [&](const auto& stated, std::string_view what, std::uint64_t from,
                        std::uint64_t to) {
    notes.push_back({stated ? stated->at : draft.at, raised(cubin, kernel, what, from, to)});
  };
  const auto stated_or_old = [&](const auto& stated, nvidia::InfoId id) {
    return stated ? stated->value : records.get(kernel, id);
  };

  const std::uint32_t old_registers = records.get(kernel, nvidia::kRegisterCount);
  const std::uint32_t registers = stated_or_old(draft.registers, nvidia::kRegisterCount);
  records.set(kernel, nvidia::kRegisterCount, registers);
  if (needs.registers > registers) {
    set_registers(cubin, records, kernel, needs.registers);
    if (registers != 0) note(draft.registers, "register count", registers, needs.registers);
  }

  const unsigned barriers = nvidia::barrier_count(cubin, kernel);
  if (needs.barriers > barriers) {
    nvidia::set_barrier_count(cubin, kernel, needs.barriers);
    if (old_registers != 0)  // else the cubin is a new one
      notes.push_back({draft.at, raised(cubin, kernel, "barrier count", barriers, needs.barriers)});
  }

  if (draft.shared) nvidia::set_shared_memory(cubin, kernel, draft.shared->value);

  // The stack holds the kernel's own frame and those of its callees.
  const std::uint32_t old_frame = records.get(kernel, nvidia::kFrameSize);
  const std::uint32_t old_stack = records.get(kernel, nvidia::kMinStackSize);
  const std::uint32_t frame = stated_or_old(draft.frame, nvidia::kFrameSize);
  std::uint32_t stack = stated_or_old(draft.stack, nvidia::kMinStackSize);
  const std::uint32_t more_frame = frame - std::min(frame, old_frame);
  const bool is_entry = cubin.is_entry(kernel);
  if (is_entry && cubin.elf.header.e_type != ET_REL && (more_frame != 0 || stack != old_stack) &&
      stack != nvidia::kUnboundedStack) {
    const std::uint32_t least = std::max(stack == old_stack ? stack + more_frame : 0, frame);
    if (least > stack) note(draft.stack, "stack size", stack, least);
    stack = std::max(stack, least);
  }
  records.set(kernel, nvidia::kFrameSize, frame);
  records.set(kernel, nvidia::kMinStackSize, stack);
  const bool has_grown = more_frame != 0 || nvidia::barrier_count(cubin, kernel) > barriers ||
                         records.get(kernel, nvidia::kRegisterCount) > old_registers;
  if (is_entry || !has_grown) return {};
  return Growth{kernel, more_frame, draft.table.value()};
}

void raise_registers(EditableCubin& cubin, FunctionRecords& records, std::size_t kernel,
                     std::uint32_t count, std::vector<std::string>& notes) {
  const std::uint32_t old = records.get(kernel, nvidia::kRegisterCount);
  if (old >= count) return;
  set_registers(cubin, records, kernel, count);
  notes.push_back(raised(cubin, kernel, "register count", old, count));
}

void fit_callers(EditableCubin& cubin, FunctionRecords& records, const Growth& growth,
                 std::vector<std::string>& notes) {
  if (cubin.elf.header.e_type == ET_REL) return;  // the linker works that out
  const std::uint32_t registers = records.get(growth.function, nvidia::kRegisterCount);
  const unsigned barriers = nvidia::barrier_count(cubin, growth.function);
  sass::Roles roles(growth.table.impl());
  for (const std::size_t entry : cubin.entries_that_reach(growth.function)) {
    if (!makes_calls(cubin, entry, roles)) continue;
    raise_registers(cubin, records, entry, registers, notes);
    const std::uint32_t stack = records.get(entry, nvidia::kMinStackSize);
    if (growth.more_frame != 0 && stack != nvidia::kUnboundedStack) {
      records.set(entry, nvidia::kMinStackSize, stack + growth.more_frame);
      notes.push_back(raised(cubin, entry, "stack size", stack, stack + growth.more_frame));
    }
    if (const unsigned old = nvidia::barrier_count(cubin, entry); old < barriers) {
      nvidia::set_barrier_count(cubin, entry, barriers);
      notes.push_back(raised(cubin, entry, "barrier count", old, barriers));
    }
  }
}

}  // namespace unkern::edit
