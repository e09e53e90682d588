#include "target/nvidia/install/fit_resources.h"

#include "target/nvidia/sass/code.h"

namespace unkern::nvidia {
namespace {

std::string raised(const EditableCubin& cubin, std::size_t kernel, std::string_view what,
                   std::uint64_t from, std::uint64_t to) {
  return concat(quote_name(cubin.name_of(kernel)), ": raised the ", what, " from ", from, " to ",
                to);
}

void set_registers(EditableCubin& cubin, FunctionRecords& records, std::size_t kernel,
                   std::uint32_t count) {
  records.set(kernel, kRegisterCount, count);
  if (small_attribute(cubin, kernel, kRegisterLimit).value_or(count) < count) {
    set_small_attribute(cubin, kernel, Format::kHalf, kRegisterLimit, count);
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
                                    std::size_t kernel, const ir::Function& listed,
                                    const sass::Needs& needs, std::vector<Fault>& notes) {
  const KernelInfo& info = info_of(listed);
  const auto note = [&](const auto& stated, std::string_view what, std::uint64_t from,
                        std::uint64_t to) {
    notes.push_back({stated ? stated->at : listed.at, raised(cubin, kernel, what, from, to)});
  };
  const auto stated_or_old = [&](const auto& stated, InfoId id) {
    return stated ? stated->value : records.get(kernel, id);
  };

  const std::uint32_t old_registers = records.get(kernel, kRegisterCount);
  const std::uint32_t registers = stated_or_old(info.registers, kRegisterCount);
  records.set(kernel, kRegisterCount, registers);
  if (needs.registers > registers) {
    set_registers(cubin, records, kernel, needs.registers);
    if (registers != 0) note(info.registers, "register count", registers, needs.registers);
  }

  const unsigned barriers = barrier_count(cubin, kernel);
  if (needs.barriers > barriers) {
    set_barrier_count(cubin, kernel, needs.barriers);
    if (old_registers != 0)  // else the cubin is a new one
      notes.push_back(
          {listed.at, raised(cubin, kernel, "barrier count", barriers, needs.barriers)});
  }

  if (info.shared) set_shared_memory(cubin, kernel, info.shared->value);

  // The stack holds the kernel's own frame and those of its callees.
  const std::uint32_t old_frame = records.get(kernel, kFrameSize);
  const std::uint32_t old_stack = records.get(kernel, kMinStackSize);
  const std::uint32_t frame = stated_or_old(info.frame, kFrameSize) + listed.more_frame;
  std::uint32_t stack = stated_or_old(info.stack, kMinStackSize);
  const std::uint32_t more_frame = frame - std::min(frame, old_frame);
  const bool is_entry = cubin.is_entry(kernel);
  if (is_entry && cubin.elf.header.e_type != ET_REL && (more_frame != 0 || stack != old_stack) &&
      stack != kUnboundedStack) {
    const std::uint32_t least = std::max(stack == old_stack ? stack + more_frame : 0, frame);
    if (least > stack) note(info.stack, "stack size", stack, least);
    stack = std::max(stack, least);
  }
  records.set(kernel, kFrameSize, frame);
  records.set(kernel, kMinStackSize, stack);
  const bool has_grown = more_frame != 0 || barrier_count(cubin, kernel) > barriers ||
                         records.get(kernel, kRegisterCount) > old_registers;
  if (is_entry || !has_grown) return {};
  return Growth{kernel, more_frame, listed.table.value()};
}

void raise_registers(EditableCubin& cubin, FunctionRecords& records, std::size_t kernel,
                     std::uint32_t count, std::vector<std::string>& notes) {
  const std::uint32_t old = records.get(kernel, kRegisterCount);
  if (old >= count) return;
  set_registers(cubin, records, kernel, count);
  notes.push_back(raised(cubin, kernel, "register count", old, count));
}

void raise_stack(EditableCubin& cubin, FunctionRecords& records, std::size_t kernel,
                 std::uint32_t size, std::vector<std::string>& notes) {
  const std::uint32_t old = records.get(kernel, kMinStackSize);
  if (old >= size) return;
  records.set(kernel, kMinStackSize, size);
  notes.push_back(size == kUnboundedStack
                      ? concat(quote_name(cubin.name_of(kernel)), ": its stack has no bound now")
                      : raised(cubin, kernel, "stack size", old, size));
}

void raise_barriers(EditableCubin& cubin, std::size_t kernel, unsigned count,
                    std::vector<std::string>& notes) {
  const unsigned old = barrier_count(cubin, kernel);
  if (old >= count) return;
  set_barrier_count(cubin, kernel, count);
  notes.push_back(raised(cubin, kernel, "barrier count", old, count));
}

void fit_callers(EditableCubin& cubin, FunctionRecords& records, const Growth& growth,
                 std::vector<std::string>& notes) {
  if (cubin.elf.header.e_type == ET_REL) return;  // the linker works that out
  const std::uint32_t registers = records.get(growth.function, kRegisterCount);
  const unsigned barriers = barrier_count(cubin, growth.function);
  sass::Roles roles(growth.table.impl());
  for (const std::size_t entry : cubin.entries_that_reach(growth.function)) {
    if (!makes_calls(cubin, entry, roles)) continue;
    raise_registers(cubin, records, entry, registers, notes);
    const std::uint32_t stack = records.get(entry, kMinStackSize);
    if (stack != kUnboundedStack)
      raise_stack(cubin, records, entry, stack + growth.more_frame, notes);
    raise_barriers(cubin, entry, barriers, notes);
  }
}

}  // namespace unkern::nvidia
