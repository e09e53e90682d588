#include "transform/registers/allocate.h"

#include "ir/target.h"
#include "transform/registers/preservation.h"

namespace unkern::transform {
namespace {

// A register is at most three homes away from the frame, and each step may take a loan and a spill.
constexpr int kMostRounds = 12;

NewLines as_lines(std::string text) { return {{std::move(text)}}; }

class Allocator {
 public:
  Allocator(ir::Function& function, const AllocationOptions& options, Faults& faults)
      : function_(function), options_(options), faults_(faults), code_(function, faults) {}

  std::vector<Index> run() && {
    if (!faults_.list.empty() || !code_.lift(faults_)) return {};
    if (options_.is_finished) check_written(code_, faults_);
    if (!faults_.list.empty()) return {};
    if (!function_.blocks.empty()) faults_.attempt([&] { allocate(); });
    if (!faults_.list.empty()) return {};
    std::vector<Index> origins = code_.finish();
    function_.target->assemble(function_, faults_);
    if (note_) function_.notes.push_back(*note_);
    if (faults_.list.empty()) open_reusers();
    return origins;
  }

 private:
  // A prefix cannot have allowed for two values that have come to share a register.
  void open_reusers() {
    std::vector<ir::Instruction>& instructions = function_.instructions;
    const std::vector<Index> closed = code_.closed_lines();
    if (closed.empty()) return;
    ir::Function lifted = function_;
    lifted.target->lift(lifted);
    const auto only_overwrites = [&](const ir::Finding& finding) {
      bool overwrites = false;
      for (const ir::Access& later : lifted.accesses_of(lifted.instructions[finding.index])) {
        for (const ir::Access& earlier : lifted.accesses_of(lifted.instructions[finding.other])) {
          if (later.meets(earlier) && earlier.writes && !later.writes) return false;
          overwrites |= later.meets(earlier) && later.writes;
        }
      }
      return overwrites;
    };
    const auto is_closed = [&](Index index) { return std::ranges::binary_search(closed, index); };
    const auto unnamed = [](Index /*index*/) { return std::string(); };
    for (const ir::Finding& finding : lifted.target->find_hazards(lifted, {unnamed}).findings) {
      if ((is_closed(finding.index) || is_closed(finding.other)) && only_overwrites(finding))
        instructions.at(finding.index).is_open = instructions.at(finding.other).is_open = true;
    }
  }

  void allocate() {
    const ir::RegisterSet named = code_.named();
    const unsigned own = code_.most_registers();
    const unsigned most = own != 0 && options_.most_registers != 0
                              ? std::min(own, options_.most_registers)
                              : std::max(own, options_.most_registers);
    budget_ = code_.rules().budget(function_, named, options_.old, most);
    if (most != 0 && budget_.count > most)
      blame(function_.at, "this kernel has ", budget_.count, " physical registers, and may have ",
            most, "; only virtual ones can spill");
    frame_ = code_.rules().frame(function_, named, budget_);
    Spiller spiller(code_, *frame_);
    prepare_calls();
    if (!relift()) return;
    preserve_registers(code_, budget_, options_.old, spiller);
    for (int round = 0; relift(); ++round) {
      const std::vector<LiveRange> ranges = find_live_ranges(code_);
      Assignment assignment = choose(ranges);
      if (assignment.loans.empty() && assignment.left_over.empty()) return set_up_frame(spiller);
      check_progress(assignment, round);
      frame_->survey();
      spiller.carry_out(std::move(assignment));
    }
  }

  bool relift() {
    if (!code_.has_edits()) return true;
    physical_.reset();
    return code_.lift(faults_);
  }

  PhysicalRegisters& physical() {
    return physical_ ? *physical_ : physical_.emplace(function_, budget_);
  }

  void prepare_calls() {
    const std::vector<Index> calls = code_.described_calls();
    std::uint32_t most = 0;
    for (const Index at : calls) most = std::max(most, code_.line_of(at)->callee->frame);
    if (most == 0) return;
    frame_->survey();
    for (const Index at : calls) {
      if (code_.line_of(at)->callee->frame == 0) continue;
      std::string lines = frame_->prepare_call(most, at, code_.place_of(at));
      if (!lines.empty()) code_.insert_before(at, as_lines(std::move(lines)));
    }
  }

  // A kernel that does not say how large its blocks are keeps the usual sizes that it has, if loans
  // are enough for that.
  Assignment choose(std::span<const LiveRange> ranges) {
    for (;; budget_.modest = budget_.allowed) {
      Assignment assignment;
      for (const Order order : {Order::kPacked, Order::kDearestFirst}) {
        const ir::RegisterSet allowed = budget_.modest - frame_->reserved(order != Order::kPacked);
        assignment = assign(code_, ranges, physical(), budget_.owned, allowed, order);
        if (assignment.left_over.empty()) break;
      }
      const auto is_general = [&](const LiveRange* range) {
        return function_.machine->file_of(code_.virtuals()[range->id].kind->first).is_general;
      };
      if (budget_.modest == budget_.allowed ||
          (std::ranges::none_of(assignment.left_over, is_general) && can_lend(assignment)))
        return assignment;
      note_ = Fault{function_.at, budget_.immodesty};
    }
  }

  bool can_lend(const Assignment& assignment) {
    Faults refusals;
    if (!assignment.loans.empty()) frame_->survey();
    for (const Loan& loan : assignment.loans)
      refusals.attempt([&] { frame_->area_for({&loan.interval, 1}, loan.ends(), function_.at); });
    return refusals.list.empty();
  }

  void check_progress(const Assignment& assignment, int round) const {
    const auto refuse = [&](const LiveRange& range) {
      const ir::RegisterClass& kind = *code_.virtuals()[range.id].kind;
      const unsigned count = budget_.allowed.extent(kind.first, kind.count);
      const bool is_general = function_.machine->file_of(kind.first).is_general;
      blame(code_.place_of(range.uses[0]->at), "this line does not fit: it needs ",
            counted(range.width(), "more register"), " of class ", kind.name, ", and of the ",
            count, " that there are", is_general ? concat(" ", budget_.limit) : "",
            ", too few are free or can be put aside");
    };
    for (const LiveRange* range : assignment.left_over) {
      if (round == kMostRounds || range->lingers ||
          code_.virtuals()[range->id].role == Virtual::Role::kTemporary)
        refuse(*range);
    }
    if (round == kMostRounds) refuse(*assignment.loans[0].range);
  }

  void set_up_frame(const Spiller& spiller) {
    if (spiller.words() != ir::Frame::Words{}) frame_->survey();
    ir::Frame::Setup setup = frame_->finish(spiller.words());
    function_.more_frame = setup.bytes;
    if (!setup.at_entry.empty()) code_.insert_at_entry(as_lines(setup.at_entry));
    for (auto& [at, lines] : setup.after) code_.insert_after(at, as_lines(std::move(lines)));
    if (setup.before_calls.empty()) return;
    for (const Index at : code_.described_calls()) {
      code_.insert_before(at, as_lines(setup.before_calls));
      code_.insert_after(at, as_lines(setup.after_calls));
    }
  }

  ir::Function& function_;
  const AllocationOptions& options_;
  Faults& faults_;
  VirtualCode code_;
  ir::Budget budget_;
  std::unique_ptr<ir::Frame> frame_;
  std::optional<PhysicalRegisters> physical_;  // of the last lift
  std::optional<Fault> note_;
};

}  // namespace

bool needs_allocation(const ir::Function& function) {
  const auto has_mention = [](const ir::Instruction& one) { return names_a_virtual(one.text); };
  return std::ranges::any_of(function.marks, is_allocators) ||
         (function.lines.find('%') != std::string_view::npos &&
          std::ranges::any_of(function.instructions, has_mention));
}

std::vector<Index> allocate(ir::Function& function, const AllocationOptions& options,
                            Faults& faults) {
  Faults own;
  function.more_frame = 0;
  std::vector<Index> origins = Allocator(function, options, own).run();
  std::ranges::move(own.list, std::back_inserter(faults.list));
  return origins;
}

}  // namespace unkern::transform
