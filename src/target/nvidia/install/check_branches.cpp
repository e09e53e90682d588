#include "target/nvidia/install/check_branches.h"

#include <algorithm>
#include <set>

#include "support/text.h"
#include "target/nvidia/sass/addresses.h"
#include "target/nvidia/sass/instruction.h"
#include "target/nvidia/surroundings.h"

namespace unkern::nvidia {
namespace {

// The labels that an instruction keeps for later, rather than goes to: return addresses.
std::set<std::uint64_t> find_return_addresses(const ir::Function& listed, sass::Roles& roles) {
  const KernelInfo& info = info_of(listed);
  std::set<std::uint64_t> addresses;
  for (const auto [index, address] : info.label_uses) {
    const sass::Role role = roles.of(info.words[index]);
    if (role == sass::Role::kNone || role == sass::Role::kProgramCounter ||
        sass::Instruction(listed.table.value().impl(), info.words[index]).mnemonic() == "PRET")
      addresses.insert(address);
  }
  // A label that starts a function makes a pointer to it.
  for (const auto& [label, offset] : listed.symbols) {
    if (label.starts_with('$')) addresses.erase(offset);
  }
  return addresses;
}

}  // namespace

// `dis` marks a branch that led nowhere from the start with a `.fixed` line.
void check_targets(const ir::Function& listed, sass::Roles& roles) {
  const KernelInfo& info = info_of(listed);
  const isa::Table& table = listed.table.value().impl();
  for (std::size_t i = 0; i < info.words.size(); ++i) {
    const isa::Form* form =
        roles.of(info.words[i]) != sass::Role::kNone ? table.find_form(info.words[i]) : nullptr;
    if (form == nullptr || !form->has_code_address) continue;
    const std::uint64_t offset = info.layout.address(i);
    const std::uint64_t target = isa::target_of(table, *form, info.words[i], offset);
    if (!info.instructions().is_line(target) &&
        !std::ranges::binary_search(info.fixed, info.layout.entry(i)) &&
        std::ranges::count(listed.relocations, offset, &ir::Relocation::offset) == 0)
      blame(info.lines[i], "no instruction of this kernel starts at ", Hex{target});
  }
}

// `dis` gives every return address a label, or else marks the call with a `.fixed` line.
void check_return_addresses(const ir::Function& listed, sass::Roles& roles) {
  const KernelInfo& info = info_of(listed);
  const isa::Table& table = listed.table.value().impl();
  const auto is_call = [&](isa::Word word) { return roles.of(word) == sass::Role::kCall; };
  if (!info.layout.is_wide() || !info.fixed.empty() || std::ranges::none_of(info.words, is_call))
    return;

  const std::set<std::uint64_t> labelled = find_return_addresses(listed, roles);
  for (const sass::Remark& doubt : find_addresses(listed, roles).doubts) {
    const std::size_t call = info.layout.index(doubt.offset);
    if (!is_call(info.words[call]) || table.find_form(info.words[call]) == nullptr) continue;
    std::size_t next = call + 1;
    while (next < info.words.size() && !labelled.contains(info.layout.entry(next)) &&
           sass::Instruction(table, info.words[next]).mnemonic() == "NOP")
      ++next;
    if (labelled.contains(info.layout.entry(next))) continue;
    throw Fault{info.lines[call],
                "no line before this call sets a return address that leads behind it",
                {"put a label behind the call, and move that into the callee's register; "
                 "--allow-hazards takes the code as it is"}};
  }
}

void check_returns(const ir::Function& listed, sass::Roles& roles) {
  const KernelInfo& info = info_of(listed);
  const isa::Table& table = listed.table.value().impl();
  std::set<std::uint64_t> targets;
  for (const sass::LabelUse& use : info.label_uses) targets.insert(use.address);

  for (const std::uint64_t address : find_return_addresses(listed, roles)) {
    const char* skipped = nullptr;
    for (std::size_t i = std::min(info.layout.index(address), info.words.size()); i-- > 0;) {
      const sass::Instruction instruction(table, info.words[i]);
      const sass::Role role = roles.of(info.words[i]);
      // Before Volta, a call through a pointer is a jump. A guarded call may not be taken.
      if (role == sass::Role::kCall || role == sass::Role::kJumpTable) {
        const bool goes_by_label =
            role == sass::Role::kJumpTable ? !info.layout.is_wide() : instruction.has(".NOINC");
        if (skipped == nullptr || instruction.is_guarded() || !goes_by_label) break;
        throw Fault{skipped,
                    "this line never runs, since the call before it returns to the label below",
                    {"put it after that label"}};
      }
      if (targets.contains(info.layout.entry(i))) break;
      if (instruction.mnemonic() != "NOP") skipped = info.lines[i];
    }
  }
}

}  // namespace unkern::nvidia
