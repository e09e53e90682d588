#include "driver/passes/rename.h"

#include "support/fail.h"
#include "support/strings.h"

namespace unkern::passes {
namespace {

using Renaming = std::map<std::string, std::string>;

// Returns the registers that the operand named.
std::vector<std::string> rename_in(ir::Operand& operand, const Renaming& renaming) {
  std::vector<std::string> old = operand.register_names();
  std::vector<std::string> names = old;
  for (std::string& name : names) {
    if (const auto found = renaming.find(name); found != renaming.end()) name = found->second;
  }
  operand.move_registers(firsts_for(operand, names));
  return old;
}

// The hardware fills some registers for a kernel, and a caller may pass and expect values in any.
void refuse_inputs(Code& code, ir::RegisterSet renamed) {
  if (!code.kernel().is_entry)
    fail(code.name(), ": its callers may rely on any register, so none can be renamed");
  const ir::Function& function = code.effects_of(code.at(0)).first;
  const ir::Machine& machine = *function.machine;
  if ((renamed &= function.set_at_launch) == ir::RegisterSet()) return;
  ir::RegisterSet inputs = code.liveness().at_start(0);
  if (const ir::BlockIndex second = code.function().second_entry; second != ir::kNowhere)
    inputs |= code.liveness().at_start(second);
  (renamed &= inputs).for_each([&](ir::Register id) {
    fail(code.name(), ": ", machine.name_of(id), " holds a value on entry, so it keeps its name");
  });
}

}  // namespace

ir::Register register_named(const ir::Machine& machine, std::string_view name) {
  const auto [prefix, number] = ir::split_register_name(name);
  for (const ir::RegisterFile& file : machine.files) {
    if (equal_ignoring_case(file.name, prefix) && number.has_value() == (file.count != 1) &&
        number.value_or(0) < file.count)
      return file.first + number.value_or(0);
  }
  fail("`", printable(name), "` is no single register");
}

std::vector<std::string> firsts_for(const ir::Operand& operand,
                                    std::span<const std::string> names) {
  std::vector<std::string> firsts;
  for (ir::RegisterRange range : operand.registers) {
    const std::vector<std::string> own(names.begin(), names.begin() + range.count);
    names = names.subspan(range.count);
    firsts.push_back(own == range.names() ? "" : own[0]);
    if (firsts.back().empty()) continue;
    std::tie(range.file, range.first) = ir::split_register_name(own[0]);
    if (own.size() == 2 && own[0].ends_with("_lo"))
      range.file = firsts.back() = own[0].substr(0, own[0].rfind('_'));
    if (range.names() != own) {
      fail("`", printable(operand.text), "` needs consecutive registers, not ",
           printable(join(own, ", ")));
    }
  }
  return firsts;
}

void rename(Code& code, const std::map<std::string, std::string>& names) {
  if (code.size() == 0 || names.empty()) return;
  const ir::Machine& machine = *code.effects_of(code.at(0)).first.machine;
  Renaming renaming;
  ir::RegisterSet renamed;
  for (const auto& [from, to] : names) {
    const ir::Register id = register_named(machine, from);
    renamed.insert(id);
    renaming[machine.name_of(id)] = machine.name_of(register_named(machine, to));
  }

  refuse_inputs(code, renamed);

  std::map<Lines::Id, ir::Parts> changed;
  for (std::size_t index = 0; index < code.size(); ++index) {
    const Lines::Id id = code.at(index);
    const auto refuse = [&](std::string_view why) {
      fail(code.name(), ": instruction ", index, ", `", printable(code.lines()[id].text()), "`, ",
           why);
    };
    const auto [function, instruction] = code.effects_of(id);
    if (instruction.is_unknown) refuse("may use any register, so none can be renamed");
    ir::RegisterSet used;
    for (const ir::Access& access : function.accesses_of(instruction)) {
      if (access.slot != ir::kAssumed) used.insert(access.first, access.count);
    }
    if ((used &= renamed) == ir::RegisterSet()) continue;

    ir::Parts& parts = changed[id] = code.complete_parts_of(id);
    const auto rename_operand = [&](ir::Operand& operand) {
      for (const std::string& name : rename_in(operand, renaming)) {
        if (renaming.contains(name)) used.erase(register_named(machine, name));
      }
    };
    try {
      if (parts.guard) rename_operand(*parts.guard);
      std::ranges::for_each(parts.operands, rename_operand);
    } catch (const Error& error) {
      refuse(concat("cannot be renamed: ", error.what()));
    }
    used.for_each([&](ir::Register unnamed) {
      refuse(concat("uses ", machine.name_of(unnamed), " without naming it"));
    });
  }
  code.rewrite(changed);
}

}  // namespace unkern::passes
