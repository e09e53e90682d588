#include "edit/review.h"

#include "edit/check_branches.h"
#include "edit/open_ends.h"

namespace unkern::edit {
namespace {

using analysis::StepIndex;
using listing::KernelDraft;

const char* line_of(const listing::Analysis& code, const KernelDraft& draft, StepIndex step) {
  return draft.lines.at(draft.function ? code.program.steps[step].offset / 4 : step);
}

// Whether the instruction's target is a symbol's address, which is yet to be filled in.
bool is_linked(const KernelDraft& draft, std::uint64_t offset) {
  const auto is_here = [&](const listing::ReferenceDraft& reference) {
    return reference.field.from == offset || reference.field.offset == offset + 4;
  };
  return std::ranges::count(draft.relocations, offset, &listing::RelocationDraft::offset) != 0 ||
         (draft.function && std::ranges::any_of(draft.function->references, is_here));
}

void refuse_hazards(const listing::Analysis& code, const KernelDraft& draft, const Source& source,
                    Faults& faults) {
  std::vector<const char*> line_ends;
  const auto name = [&](StepIndex step) {
    for (std::size_t at = 0;
         line_ends.empty() || line_ends.back() != source.code().data() + source.code().size();
         ++at) {
      at = std::min(source.code().find('\n', at), source.code().size());
      line_ends.push_back(source.code().data() + at);
    }
    const auto end = std::ranges::lower_bound(line_ends, line_of(code, draft, step));
    return concat("the ", code.mnemonic_of(step), " of line ", end - line_ends.begin() + 1);
  };
  const std::size_t first = faults.list.size();
  for (analysis::Finding& finding : code.find_hazards(name).findings) {
    if (faults.list.size() < Faults::kMost)
      faults.list.push_back({line_of(code, draft, finding.step), "hazard: " + finding.message});
  }
  if (faults.list.size() != first)
    faults.list[first].hints = {
        "--reschedule works out what is missing, and --allow-hazards takes the code as it is"};
}

[[noreturn]] void blame_open_end(const listing::Analysis& code, const KernelDraft& draft,
                                 const OpenEnd& end, std::string_view advice) {
  throw Fault{line_of(code, draft, end.step),
              end.kind == OpenEnd::Kind::kBranch
                  ? "this branch leads past the last instruction of its function"
                  : "the code runs off its end after this line",
              {concat("every path needs an exit, a return or a trap; ", advice)}};
}

// AMD's compiler leaves ends open, which listings say from version 2 on.
void refuse_printed_ends(const listing::Analysis& code, const KernelDraft& draft,
                         std::span<const OpenEnd> ends, bool allow_hazards) {
  const bool may_lack_code =
      draft.may_be_cut && draft.attributes.empty() && !(draft.function && draft.function->metadata);
  if (may_lack_code)
    blame_open_end(code, draft, ends[0], "if the listing is whole, close it with an `.end` line");
  if (allow_hazards || (draft.function && (draft.function->ends_unreachably ||
                                           (draft.listing_version < 2 && count_exits(code) != 0))))
    return;
  for (const OpenEnd& end : ends) {
    if (end.kind != OpenEnd::Kind::kAfterCall)
      blame_open_end(code, draft, end, "--allow-hazards takes the code as it is");
  }
}

}  // namespace

void Reviewer::review(const KernelDraft& draft, std::optional<Placed> old, const Source& source,
                      Faults& faults) {
  if (draft.code().empty()) return;
  const auto code = analyser_.analyse(draft);
  faults.attempt([&] { refuse_open_ends(*code, draft, old); });
  if (!draft.function) faults.attempt([&] { check_returns(draft); });
  if (allow_hazards_) return;
  if (!draft.function && draft.origin) faults.attempt([&] { check_return_addresses(draft); });
  refuse_hazards(*code, draft, source, faults);
}

// Compiled code has open ends where the compiler knew more, so the old code's are counted first.
// Those cannot be told from new ones if an exit is gone too.
void Reviewer::refuse_open_ends(const listing::Analysis& code, const KernelDraft& draft,
                                std::optional<Placed> old) {
  // With no old code, only a kernel that was printed can be known to have lost its end.
  if (!old && !draft.origin) return;
  std::vector<OpenEnd> ends = find_open_ends(code);
  std::erase_if(ends, [&](const OpenEnd& end) {
    return end.kind == OpenEnd::Kind::kBranch &&
           is_linked(draft, code.program.steps[end.step].offset);
  });
  if (ends.empty()) return;
  if (!old) return refuse_printed_ends(code, draft, ends, allow_hazards_);

  const auto before = analyser_.analyse(old->module, old->kernel);
  const std::vector<OpenEnd> had = find_open_ends(*before);
  const bool lacks_exit = count_exits(code) < count_exits(*before);
  for (const OpenEnd& end : ends) {
    const auto count = [&](const auto& all) {
      return std::ranges::count(all, end.kind, &OpenEnd::kind);
    };
    if (count(ends) > count(had) || (lacks_exit && end.kind != OpenEnd::Kind::kAfterCall))
      blame_open_end(code, draft, end, "has the listing been cut off?");
  }
}

}  // namespace unkern::edit
