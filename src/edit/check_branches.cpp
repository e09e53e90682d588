#include "edit/check_branches.h"

#include <algorithm>
#include <set>

#include "support/text.h"
#include "target/nvidia/sass/addresses.h"

namespace unkern::edit {
namespace {

using listing::KernelDraft;

std::vector<amdgpu::Reference> stray_branches(const gcn::Decoder& decoder, Bytes code,
                                              std::span<const amdgpu::Extent> data) {
  amdgpu::References found = amdgpu::find_references(decoder, code, data);
  std::erase_if(found.list, [&](const amdgpu::Reference& reference) {
    return reference.field.kind != amdgpu::Field::Kind::kBranch || found.is_start(reference.target);
  });
  return std::move(found.list);
}

// The labels that an instruction keeps for later, rather than goes to: return addresses.
std::set<std::uint64_t> find_return_addresses(const KernelDraft& draft, sass::Roles& roles) {
  std::set<std::uint64_t> addresses;
  for (const auto [index, address] : draft.label_uses) {
    const sass::Role role = roles.of(draft.words[index]);
    if (role == sass::Role::kNone || role == sass::Role::kProgramCounter ||
        sass::Anatomy(draft.table.value().impl(), draft.words[index], 0).mnemonic() == "PRET")
      addresses.insert(address);
  }
  return addresses;
}

}  // namespace

// `dis` marks a branch that led nowhere from the start with a `.fixed` line.
void check_targets(const KernelDraft& draft, sass::Roles& roles) {
  const isa::Table& table = draft.table.value().impl();
  for (std::size_t i = 0; i < draft.words.size(); ++i) {
    const isa::Form* form =
        roles.of(draft.words[i]) != sass::Role::kNone ? table.find_form(draft.words[i]) : nullptr;
    if (form == nullptr || !form->has_code_address) continue;
    const std::uint64_t offset = draft.layout.address(i);
    const std::uint64_t target = isa::target_of(table, *form, draft.words[i], offset);
    if (!draft.instructions().is_line(target) &&
        !std::ranges::binary_search(draft.fixed, draft.layout.entry(i)) &&
        std::ranges::count(draft.relocations, offset, &listing::RelocationDraft::offset) == 0)
      blame(draft.lines[i], "no instruction of this kernel starts at ", Hex{target});
  }
}

// A branch to a symbol is still zero, so it is not among the strays.
void check_targets(const KernelDraft& draft, const gcn::Decoder& decoder,
                   const amdgpu::FunctionSymbol* old) {
  const listing::FunctionDraft& own = draft.function.value();
  if (old == nullptr && own.fixed != nullptr) return;
  const std::vector<amdgpu::Reference> strays = stray_branches(decoder, own.code, own.data);
  if (strays.empty()) return;
  std::set<std::pair<std::uint64_t, std::uint64_t>> had;
  if (old != nullptr) {
    for (const amdgpu::Reference& branch : stray_branches(decoder, old->code, old->data))
      had.emplace(branch.instruction, branch.target);
  }
  for (const amdgpu::Reference& branch : strays) {
    if (had.contains({branch.instruction, branch.target})) continue;
    throw Fault{draft.lines[branch.instruction / 4],
                "no instruction of this function starts where this branch leads",
                {"give a label or a function's name, in place of the number"}};
  }
}

// `dis` gives every return address a label, or else marks the call with a `.fixed` line.
void check_return_addresses(const KernelDraft& draft) {
  const isa::Table& table = draft.table.value().impl();
  sass::Roles roles(table);
  const auto is_call = [&](isa::Word word) { return roles.of(word) == sass::Role::kCall; };
  if (!draft.layout.is_wide() || !draft.fixed.empty() || std::ranges::none_of(draft.words, is_call))
    return;
  std::vector<sass::Symbol> functions;
  for (const auto& [label, offset] : draft.functions) {
    if (label.starts_with('$')) functions.push_back({offset});
  }
  std::ranges::sort(functions, {}, &sass::Symbol::offset);
  std::vector<std::uint64_t> relocated;
  for (const listing::RelocationDraft& relocation : draft.relocations)
    relocated.push_back(relocation.offset);
  std::ranges::sort(relocated);
  sass::Code code(draft.layout, draft.words);
  code.symbols = functions;

  const std::set<std::uint64_t> labelled = find_return_addresses(draft, roles);
  for (const sass::Remark& doubt : sass::find_addresses(table, roles, code, relocated).doubts) {
    const std::size_t call = draft.layout.index(doubt.offset);
    if (!is_call(draft.words[call]) || table.find_form(draft.words[call]) == nullptr) continue;
    std::size_t next = call + 1;
    while (next < draft.words.size() && !labelled.contains(draft.layout.entry(next)) &&
           sass::Anatomy(table, draft.words[next], 0).mnemonic() == "NOP")
      ++next;
    if (labelled.contains(draft.layout.entry(next))) continue;
    throw Fault{draft.lines[call],
                "no line before this call sets a return address that leads behind it",
                {"put a label behind the call, and move that into the callee's register; "
                 "--allow-hazards takes the code as it is"}};
  }
}

void check_returns(const KernelDraft& draft) {
  const isa::Table& table = draft.table.value().impl();
  sass::Roles roles(table);
  std::set<std::uint64_t> targets;
  for (const sass::LabelUse& use : draft.label_uses) targets.insert(use.address);

  for (const std::uint64_t address : find_return_addresses(draft, roles)) {
    const char* skipped = nullptr;
    for (std::size_t i = std::min(draft.layout.index(address), draft.words.size()); i-- > 0;) {
      const sass::Anatomy instruction(table, draft.words[i], 0);
      const sass::Role role = roles.of(draft.words[i]);
      // Before Volta, a call through a pointer is a jump. A guarded call may not be taken.
      if (role == sass::Role::kCall || role == sass::Role::kJumpTable) {
        const bool goes_by_label =
            role == sass::Role::kJumpTable ? !draft.layout.is_wide() : instruction.has(".NOINC");
        if (skipped == nullptr || instruction.is_guarded() || !goes_by_label) break;
        throw Fault{skipped,
                    "this line never runs, since the call before it returns to the label below",
                    {"put it after that label"}};
      }
      if (targets.contains(draft.layout.entry(i))) break;
      if (instruction.mnemonic() != "NOP") skipped = draft.lines[i];
    }
  }
}

}  // namespace unkern::edit
