#include "edit/check_branches.h"

#include <algorithm>

#include "base/text.h"

namespace unkern::edit {
namespace {

using listing::KernelDraft;

// Code with `.fixed` lines may have had such a branch from the start.
void check_target(const isa::Table& table, const KernelDraft& draft, std::size_t index) {
  const isa::Form* form = table.find_form(draft.words[index]);
  if (form == nullptr || !form->has_code_address || draft.has_fixed_lines) return;
  const std::uint64_t offset = draft.layout.address(index);
  const std::uint64_t target = isa::target_of(table, *form, draft.words[index], offset);
  if (draft.instructions().is_line(target)) return;
  if (std::ranges::count(draft.relocations, offset, &listing::RelocationDraft::offset) != 0) return;
  base::blame(draft.lines[index], "no instruction of this kernel starts at ", base::Hex{target});
}

// A call with a guard is also the compiler's way to write some jumps.
void check_return(const isa::Table& table, const KernelDraft& draft, std::size_t call,
                  std::vector<base::Fault>& notes) {
  const auto label = std::ranges::upper_bound(draft.labelled, draft.layout.address(call));
  const sass::Anatomy instruction(table, draft.words[call], 0);
  if (label == draft.labelled.end() || instruction.is_guarded() || !instruction.has(".NOINC"))
    return;
  for (std::size_t i = call + 1; i < draft.layout.index(*label); ++i) {
    if (sass::Anatomy(table, draft.words[i], 0).mnemonic() == "NOP") continue;
    return notes.push_back({draft.lines[i],
                            "this line never runs if the call before it returns to "
                            "the label below; put it after that label"});
  }
}

}  // namespace

void check_branches(const KernelDraft& draft, sass::Roles& roles, std::vector<base::Fault>& notes) {
  const isa::Table& table = draft.table.value().impl();
  for (std::size_t i = 0; i < draft.words.size(); ++i) {
    const sass::Role role = roles.of(draft.words[i]);
    if (role != sass::Role::kNone) check_target(table, draft, i);
    if (role == sass::Role::kCall) check_return(table, draft, i, notes);
  }
}

}  // namespace unkern::edit
