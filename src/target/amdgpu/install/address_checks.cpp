#include "target/amdgpu/install/address_checks.h"

namespace unkern::amdgpu {
namespace {

constexpr std::string_view kLabelAdvice =
    "put a label at its target, and write `LABEL@rel32@lo+pc` in place of the number; or print the "
    "kernel again, and `dis` does so";

bool is_branch(const Reference& reference) { return reference.field.kind == Field::Kind::kBranch; }

// A branch to a label is no number either, but it leads to an instruction, as any may.
std::vector<Reference> numbered_among(const References& found, const Edit& edit) {
  std::vector<Reference> numbered;
  for (const Reference& reference : found.list) {
    const std::uint64_t offset = reference.field.offset;
    const bool is_number = is_branch(reference)
                               ? !found.is_start(reference.target)
                               : !std::ranges::binary_search(edit.own().symbolic, offset);
    if (is_number &&
        std::ranges::count(edit.listed.relocations, offset, &ir::Relocation::offset) == 0)
      numbered.push_back(reference);
  }
  return numbered;
}

class AddressCheck {
 public:
  AddressCheck(const Edit& edit, NewCode& code)
      : edit_(edit),
        own_(edit.own()),
        code_(code),
        found_(find_references(edit.decoder, own_.code, own_.data)) {}

  void run() {
    for (const Reference& reference : numbered_among(found_, edit_)) {
      is_branch(reference) ? check_stray_branch(reference) : check_distance(reference);
      if (reference.target > own_.code.size())
        code_.numbered = edit_.line_at(reference.instruction);
    }
    if (found_.doubt) check_doubt(*found_.doubt);
  }

 private:
  const References& old() {
    if (!old_) old_ = find_references(edit_.decoder, edit_.old.code, edit_.old.data);
    return *old_;
  }

  // In a new image, code that names a symbol never has the digest that it was printed with.
  bool is_known_to_be_edited() const {
    return edit_.listed.origin && (edit_.base != ir::Base::kBlank || own_.references.empty());
  }

  void check_stray_branch(const Reference& branch) {
    const auto is_it = [&](const Reference& had) {
      return had.instruction == branch.instruction && had.target == branch.target;
    };
    if (edit_.has_old_code()
            ? std::ranges::any_of(old().list, is_it) && !old().is_start(branch.target)
            : own_.fixed != nullptr)
      return;
    throw Fault{edit_.line_at(branch.instruction),
                "no instruction of this function starts where this branch leads",
                {"give a label or a function's name, in place of the number"}};
  }

  // A number that the old code had must lead to what it led to there.
  void check_distance(const Reference& sum) {
    if (sum.field.kind == Field::Kind::kHigh || sum.target > own_.code.size()) return;
    const char* at = edit_.line_at(sum.instruction);
    if (edit_.has_old_code()) {
      std::optional<std::uint64_t> missed;
      for (const Reference& had : old().list) {
        if (had.field.kind != sum.field.kind ||
            had.field.distance_to(had.target) != sum.field.distance_to(sum.target))
          continue;
        missed = had.target <= edit_.old.code.size() ? code_.map.likely(had.target) : had.target;
        if (missed == sum.target) return;
      }
      if (missed) {
        throw Fault{at,
                    concat("this distance leads to ", Hex{sum.target},
                           ", and what it led to has moved to ", Hex{*missed}),
                    {std::string(kLabelAdvice)}};
      }
    } else if (is_known_to_be_edited()) {
      own_.risks.push_back({at,
                            "this distance is a number, and only `patch` can tell whether it still "
                            "leads to the same instruction",
                            {std::string(kLabelAdvice)}});
    }
    if (!found_.is_start(sum.target))
      own_.risks.push_back(
          {at, "no instruction starts where this distance leads", {std::string(kLabelAdvice)}});
  }

  // With or without its `.fixed` line, the old code shows that there is such an address. One that
  // the edit brings in is its author's to get right.
  void check_doubt(const Doubt& doubt) {
    const char* at = edit_.line_at(doubt.offset);
    const std::vector<std::string> hints = {std::string(kFixedAdvice)};
    const bool is_old = own_.fixed != nullptr || (edit_.has_old_code() && old().doubt);
    const bool moves = code_.map.moves_anything();
    if (is_old && found_.may_lead_out && !moves) code_.fixed = at;
    if (is_old && moves) {
      const Fault fault{at, concat("this function's code would move, but ", doubt.reason), hints};
      if (own_.fixed != nullptr) throw Fault(fault);
      own_.risks.push_back(fault);
    } else if (!edit_.has_old_code() && is_known_to_be_edited()) {
      own_.risks.push_back(
          {at, concat(doubt.reason, ", and only `patch` can tell whether any code has moved"),
           hints});
    }
  }

  const Edit& edit_;
  FunctionInfo& own_;
  NewCode& code_;
  const References found_;
  std::optional<References> old_;
};

}  // namespace

void check_edited_addresses(const Edit& edit, NewCode& code) { AddressCheck(edit, code).run(); }

void keep_addresses(const Edit& edit, NewCode& code, std::vector<Fault>& notes) {
  const FunctionInfo& own = edit.own();
  const References found = find_references(edit.decoder, own.code, own.data);
  for (const auto& [instruction, field, target] : numbered_among(found, edit)) {
    if (target >= own.code.size())
      code.links.push_back({field, edit.old.address + target, edit.line_at(instruction)});
  }
  if (!found.doubt || !found.may_lead_out) return;
  const char* at = edit.line_at(found.doubt->offset);
  if (own.fixed != nullptr) return void(code.fixed = at);
  notes.push_back({at, concat(found.doubt->reason,
                              "; with no `.fixed` line, it is taken not to "
                              "lead out of its function")});
}

}  // namespace unkern::amdgpu
