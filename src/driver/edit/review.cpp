#include "driver/edit/review.h"

#include <set>

#include "analysis/open_ends.h"
#include "analysis/revision.h"
#include "analysis/slips.h"
#include "support/parallel.h"
#include "text/line_index.h"
#include "text/lines.h"
#include "transform/registers/allocate.h"
#include "transform/schedule.h"

namespace unkern::edit {
namespace {

using analysis::find_doubtful, analysis::OpenEnd;

// Whether the instruction's target is a symbol's address, which is yet to be filled in.
bool is_linked(const ir::Function& function, std::uint64_t offset) {
  return std::ranges::count(function.relocations, offset, &ir::Relocation::offset) != 0 ||
         std::ranges::count(function.unresolved, offset, &Stated<std::uint64_t>::value) != 0;
}

/// The code that an edit replaces. It is lifted on demand.
class Original {
 public:
  Original(ir::Placed placed, const ir::Function& fresh, target::Targets& targets)
      : placed_(placed), fresh_(fresh), targets_(targets) {}

  ir::Placed placed() const { return placed_; }
  const ir::Function& function() {
    if (function_) return *function_;
    // Where the image does not say its processor, the listing does.
    ir::Target& own = targets_.of(placed_.module);
    return function_.emplace((own.table ? own : *fresh_.target).lift(placed_));
  }
  const analysis::Revision& revision() {
    return revision_ ? *revision_ : revision_.emplace(function(), fresh_);
  }

 private:
  ir::Placed placed_;
  const ir::Function& fresh_;
  target::Targets& targets_;
  std::optional<ir::Function> function_;
  std::optional<analysis::Revision> revision_;
};

std::string unnamed(ir::Index /*index*/) { return {}; }

std::vector<ir::Finding> find_new_hazards(const ir::Function& function, Original& old,
                                          const ir::Namer& name) {
  std::vector<ir::Finding> found = find_doubtful(function, name);
  if (!found.empty()) old.revision().keep_new(found, find_doubtful(old.function(), unnamed));
  return found;
}

void refuse_hazards(const ir::Function& function, std::optional<Original>& old,
                    const Source& source, Faults& faults) {
  const auto find = [&](const ir::Namer& name) {
    return old ? find_new_hazards(function, *old, name)
               : function.target->find_hazards(function, {name}).findings;
  };
  if (faults.list.size() >= Faults::kMost || find(unnamed).empty()) return;
  LineIndex lines(source);
  std::vector<ir::Finding> found = find([&](ir::Index index) {
    const ir::Instruction& instruction = function.instructions[index];
    return concat("the ", instruction.opcode->mnemonic, " of ", lines.name(instruction.line()));
  });
  ir::thin_out(found);
  const std::size_t first = faults.list.size();
  for (const ir::Finding& finding : found) {
    if (faults.list.size() < Faults::kMost)
      faults.list.push_back(
          {function.instructions[finding.index].line(), "hazard: " + finding.message});
  }
  faults.list[first].hints = {
      concat(ir::is_mendable(found[0].kind) ? "--reschedule works out missing waits, and " : "",
             "--allow-hazards takes the code as it is")};
  if (!old && function.origin)
    faults.list[first].hints.emplace_back(
        "`patch` compares with the original, and refuses only what the edit has brought in");
}

void refuse_slips(const ir::Function& function, Original& old, Faults& faults) {
  const analysis::Revision& revision = old.revision();
  std::vector<ir::Finding> found;
  if (old.placed().kernel.is_entry) found = analysis::find_unwritten(function);
  if (!found.empty()) revision.keep_new(found, analysis::find_unwritten(old.function()));
  std::ranges::move(analysis::find_clobbered_for_others(old.function(), function, revision),
                    std::back_inserter(found));
  std::ranges::move(
      function.target->find_slips(function, old.function(), old.placed(), revision.old_indices()),
      std::back_inserter(found));
  for (const ir::Finding& finding : found) {
    if (faults.list.size() < Faults::kMost)
      faults.list.push_back({function.instructions[finding.index].line(),
                             finding.message,
                             {"--allow-hazards takes the code as it is"}});
  }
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

// Compiled code has open ends where the compiler knew more, so the old code's are counted first.
// Those cannot be told from new ones if an exit is gone too.
void refuse_open_ends(const ir::Function& function, std::optional<Original>& old,
                      bool allow_hazards) {
  // With no old code, only a kernel that was printed can be known to have lost its end.
  if (!old && !function.origin) return;
  std::vector<OpenEnd> ends = analysis::find_open_ends(function);
  std::erase_if(ends, [&](const OpenEnd& end) {
    return end.kind == OpenEnd::Kind::kBranch &&
           is_linked(function, function.instructions[end.index].offset);
  });
  if (ends.empty()) return;
  if (!old) return refuse_printed_ends(function, ends, allow_hazards);

  const ir::Function& before = old->function();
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

/// A wait that the user has taken out is not put back, unless registers were chosen for them.
enum class Blame : bool { kNewLines, kAnyNewHazard };

// The offsets of the instructions that need a wait for which the edit is the cause.
std::set<std::uint32_t> find_unprotected(const ir::Function& function, Original old, Blame blame) {
  std::set<std::uint32_t> offsets;
  for (const ir::Finding& finding : find_new_hazards(function, old, unnamed)) {
    const analysis::Revision& revision = old.revision();
    if (blame == Blame::kAnyNewHazard || revision.is_added(finding.index) ||
        revision.is_added(finding.other) || !revision.has_lost_a_wait())
      offsets.insert(function.instructions[finding.index].offset);
  }
  return offsets;
}

// `origins` has the index that each instruction had among those that were `written`.
void note_waits(const ir::Function& function, std::span<const ir::Instruction> written,
                std::span<const ir::Index> origins, std::vector<Fault>& notes) {
  if (const auto first = std::ranges::find(origins, ir::kNowhere); first != origins.end()) {
    const ir::Instruction& wait = function.instructions[first - origins.begin()];
    const std::size_t more = std::ranges::count(origins, ir::kNowhere) - 1;
    notes.push_back(
        {wait.line(),
         concat("put `", wait.text, "` before this line",
                more != 0 ? concat(", and ", counted(more, "more wait"), " below") : "")});
  }
  for (ir::Index i = 0; i < origins.size(); ++i) {
    const ir::Instruction& own = function.instructions[i];
    if (origins[i] != ir::kNowhere && own.text != written[origins[i]].text)
      notes.push_back({own.line(), concat("put `", own.text, "` in place of this line")});
  }
}

}  // namespace

void Reviewer::allocate(std::span<const Awaiting> all, unsigned threads) {
  if (all.empty()) return;
  const OrderedLoop loop(all.size(), threads);
  while (workers_.size() < loop.workers()) workers_.emplace_back(table_);
  std::vector<Faults> found(loop.slots());
  loop.run(
      [&](std::size_t task, std::size_t worker, std::size_t slot) {
        found[slot] = allocate(all[task].function, all[task].old, workers_[worker]);
      },
      [&](std::size_t task, std::size_t slot) {
        all[task].source.adopt(all[task].function.rewrites);
        std::ranges::move(found[slot].list, std::back_inserter(all[task].faults.list));
      });
}

Faults Reviewer::allocate(ir::Function& function, ir::Placed old, target::Targets& targets) const {
  ir::Target& target = *(function.target = targets.of(function.table));
  const ir::LineSyntax& syntax = target.vendor.syntax().lines;
  constexpr int kMostRounds = 16;
  Faults own;
  cut_lines(function.lines, syntax, function, own);
  const std::vector<ir::Variable> of_listing = std::move(function.variables);
  transform::allocate(function, {old, options_.max_registers}, own);
  if (options_.reschedule) transform::open_all(function);
  transform::schedule(function, own);
  // A wait may bring out a hazard of the old code's that an earlier one had hidden.
  for (int round = 0; round < kMostRounds && !syntax.has_prefixes && own.list.empty(); ++round) {
    std::vector<ir::Instruction> written = function.instructions;
    target.lift(function);
    const std::set<std::uint32_t> offsets =
        find_unprotected(function, {old, function, targets}, Blame::kAnyNewHazard);
    for (ir::Instruction& instruction : written)
      instruction.is_open = offsets.contains(instruction.offset);
    function.instructions = std::move(written);
    if (transform::schedule(function, own).empty()) break;
  }
  function.variables.insert(function.variables.begin(), of_listing.begin(), of_listing.end());
  function.keep_only_code();
  return own;
}

void Reviewer::check_count(const ir::Function& listed, const Kernel& built, Faults& faults) const {
  if (options_.max_registers != 0 && built.registers > options_.max_registers &&
      !listed.is_as_printed())
    faults.list.push_back(
        {listed.at,
         concat("this kernel has ", built.registers, " registers, and --max-registers allows ",
                options_.max_registers, "; only virtual ones can spill")});
}

void Reviewer::add_waits(ir::Function& function, ir::Placed old, std::vector<Fault>& notes,
                         Faults& faults) {
  ir::Target& target = *function.target;
  const ir::LineSyntax& syntax = target.vendor.syntax().lines;
  if (allows_hazards() || syntax.has_prefixes || !target.table || function.code.empty() ||
      function.rewrites || function.is_as_printed() ||
      std::ranges::equal(target.link_in_place(function, old), old.kernel.code))
    return;
  target.lift(function);
  const std::set<std::uint32_t> offsets =
      find_unprotected(function, {old, function, targets_}, Blame::kNewLines);
  function.keep_only_code();
  if (offsets.empty()) return;

  cut_lines(function.lines, syntax, function, faults);
  std::vector<ir::Variable> variables = std::move(function.variables);  // with its listing's
  target.assemble(function, faults);
  for (ir::Instruction& instruction : function.instructions)
    instruction.is_open = offsets.contains(instruction.offset);
  const std::vector<ir::Instruction> written = function.instructions;
  note_waits(function, written, transform::schedule(function, faults), notes);
  function.variables = std::move(variables);
  function.keep_only_code();
}

void Reviewer::review(ir::Function& function, std::optional<ir::Placed> old, const Source& source,
                      Faults& faults) {
  if (function.code.empty() || function.is_as_printed()) return;
  function.target->lift(function);
  std::optional<Original> original;
  if (old) original.emplace(*old, function, targets_);
  if (old && !function.launch_registers) function.launch_registers = old->kernel.registers;
  faults.attempt([&] { refuse_open_ends(function, original, allows_hazards()); });
  function.target->check_addresses(function, old, allows_hazards(), faults);
  if (!allows_hazards()) refuse_hazards(function, original, source, faults);
  if (!allows_hazards() && original) refuse_slips(function, *original, faults);
  function.keep_only_code();
}

}  // namespace unkern::edit
