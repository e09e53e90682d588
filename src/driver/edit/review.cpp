#include "driver/edit/review.h"

#include "analysis/open_ends.h"

namespace unkern::edit {
namespace {

using analysis::OpenEnd;

// Whether the instruction's target is a symbol's address, which is yet to be filled in.
bool is_linked(const ir::Function& function, std::uint64_t offset) {
  return std::ranges::count(function.relocations, offset, &ir::Relocation::offset) != 0 ||
         std::ranges::count(function.unresolved, offset, &Stated<std::uint64_t>::value) != 0;
}

void refuse_hazards(const ir::Function& function, const Source& source, Faults& faults) {
  std::vector<const char*> line_ends;
  const auto name = [&](ir::Index index) {
    for (std::size_t at = 0;
         line_ends.empty() || line_ends.back() != source.code().data() + source.code().size();
         ++at) {
      at = std::min(source.code().find('\n', at), source.code().size());
      line_ends.push_back(source.code().data() + at);
    }
    const auto end = std::ranges::lower_bound(line_ends, function.instructions[index].line());
    return concat("the ", function.instructions[index].opcode->mnemonic, " of line ",
                  end - line_ends.begin() + 1);
  };
  const std::size_t first = faults.list.size();
  for (ir::Finding& finding : function.target->find_hazards(function, name).findings) {
    if (faults.list.size() < Faults::kMost)
      faults.list.push_back(
          {function.instructions[finding.index].line(), "hazard: " + finding.message});
  }
  if (faults.list.size() != first)
    faults.list[first].hints = {
        "--reschedule works out what is missing, and --allow-hazards takes the code as it is"};
}

[[noreturn]] void blame_open_end(const ir::Function& function, const OpenEnd& end,
                                 std::string_view advice) {
  throw Fault{function.instructions[end.index].line(),
              end.kind == OpenEnd::Kind::kBranch
                  ? "this branch leads past the last instruction of its function"
                  : "the code runs off its end after this line",
              {concat("every path needs an exit, a return or a trap; ", advice)}};
}

void refuse_printed_ends(const ir::Function& function, std::span<const OpenEnd> ends,
                         bool allow_hazards) {
  if (function.may_be_cut && !function.has_trailer)
    blame_open_end(function, ends[0], "if the listing is whole, close it with an `.end` line");
  using enum ir::Function::OpenEnds;
  if (allow_hazards || function.open_ends == kAllowed ||
      (function.open_ends == kAllowedBesideAnExit && analysis::count_exits(function) != 0))
    return;
  for (const OpenEnd& end : ends) {
    if (end.kind != OpenEnd::Kind::kAfterCall)
      blame_open_end(function, end, "--allow-hazards takes the code as it is");
  }
}

}  // namespace

void Reviewer::review(ir::Function& function, std::optional<ir::Placed> old, const Source& source,
                      Faults& faults) {
  if (function.code.empty()) return;
  function.target->lift(function);
  faults.attempt([&] { refuse_open_ends(function, old); });
  function.target->check_calls(function, allow_hazards_, faults);
  if (!allow_hazards_) refuse_hazards(function, source, faults);
  function.keep_only_code();
}

// Compiled code has open ends where the compiler knew more, so the old code's are counted first.
// Those cannot be told from new ones if an exit is gone too.
void Reviewer::refuse_open_ends(const ir::Function& function, std::optional<ir::Placed> old) {
  // With no old code, only a kernel that was printed can be known to have lost its end.
  if (!old && !function.origin) return;
  std::vector<OpenEnd> ends = analysis::find_open_ends(function);
  std::erase_if(ends, [&](const OpenEnd& end) {
    return end.kind == OpenEnd::Kind::kBranch &&
           is_linked(function, function.instructions[end.index].offset);
  });
  if (ends.empty()) return;
  if (!old) return refuse_printed_ends(function, ends, allow_hazards_);

  const ir::Function before = targets_.lift(old->module, old->kernel);
  const std::vector<OpenEnd> had = analysis::find_open_ends(before);
  const bool lacks_exit = analysis::count_exits(function) < analysis::count_exits(before);
  for (const OpenEnd& end : ends) {
    const auto count = [&](const auto& all) {
      return std::ranges::count(all, end.kind, &OpenEnd::kind);
    };
    if (count(ends) > count(had) || (lacks_exit && end.kind != OpenEnd::Kind::kAfterCall))
      blame_open_end(function, end, "has the listing been cut off?");
  }
}

}  // namespace unkern::edit
