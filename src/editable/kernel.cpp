#include <unkern/editable.h>

#include "base/fail.h"
#include "editable/session.h"
#include "inspect/results.h"

namespace unkern {
namespace {

/// A kernel's code, and the turn to use it.
struct Turn {
  Turn(const std::shared_ptr<editable::Session>& of, const Module& module, const Kernel& kernel)
      : session(of), lock(session->mutex), code(session->open(module, kernel)) {}

  std::shared_ptr<const editable::Hold> hold() const {
    return std::make_shared<editable::Hold>(editable::Hold{session, code});
  }

  const std::shared_ptr<editable::Session>& session;
  const std::scoped_lock<std::mutex> lock;
  const std::shared_ptr<editable::Code> code;
};

}  // namespace

std::size_t EditableKernel::size() const { return Turn(session_, module_, *kernel_).code->size(); }

EditableInstruction EditableKernel::at(std::size_t index) const {
  const Turn turn(session_, module_, *kernel_);
  return {turn.hold(), turn.code->at(index)};
}

std::vector<EditableInstruction> EditableKernel::instructions() const {
  const Turn turn(session_, module_, *kernel_);
  const auto hold = turn.hold();
  const editable::Lines& lines = turn.code->lines();
  std::vector<EditableInstruction> all;
  all.reserve(lines.size());
  for (std::size_t index = 0; index < lines.size(); ++index) all.push_back({hold, lines.at(index)});
  return all;
}

std::size_t EditableKernel::index_of(const EditableInstruction& instruction) const {
  const Turn turn(session_, module_, *kernel_);
  if (instruction.hold_->code != turn.code)
    base::fail(turn.code->name(), ": that instruction is of another kernel");
  return turn.code->index_of(instruction.line_);
}

void EditableKernel::insert(std::size_t index, std::string_view lines) const {
  const Turn turn(session_, module_, *kernel_);
  turn.code->insert(index, lines);
  session_->keep(turn.code);
}

void EditableKernel::replace(std::size_t index, std::string_view lines) const {
  const Turn turn(session_, module_, *kernel_);
  turn.code->replace(index, lines);
  session_->keep(turn.code);
}

void EditableKernel::remove(std::size_t index) const { replace(index, ""); }

std::string EditableKernel::listing() const {
  return Turn(session_, module_, *kernel_).code->listing();
}

std::vector<BasicBlock> EditableKernel::blocks() const {
  const Turn turn(session_, module_, *kernel_);
  const listing::Analysis& analysis = turn.code->analysis();
  const analysis::Liveness& liveness = turn.code->liveness().liveness();
  std::vector<BasicBlock> blocks;
  for (const analysis::Block& block : inspect::shown_blocks(analysis.graph)) {
    const analysis::BlockIndex index = blocks.size();
    blocks.push_back(
        {.start = inspect::start_of(analysis, index),
         .end = inspect::end_of(analysis, index),
         .live_in = listing::register_names(*analysis.program.machine, liveness.at_start(index)),
         .loop_depth =
             block.loop != analysis::kNowhere ? analysis.graph.loops[block.loop].depth : 0,
         .is_reached = block.is_reached,
         .has_unknown_successors = block.leaves});
    for (const analysis::BlockIndex next : block.successors)
      blocks.back().successors.push_back(inspect::start_of(analysis, next));
  }
  return blocks;
}

std::vector<Finding> EditableKernel::findings() const {
  const Turn turn(session_, module_, *kernel_);
  const listing::Analysis& analysis = turn.code->analysis();
  return inspect::place_findings(*kernel_, analysis, analysis.find_hazards().findings);
}

bool EditableKernel::operator==(const EditableKernel& other) const {
  return session_ == other.session_ && kernel_->image == other.kernel_->image &&
         kernel_->number == other.kernel_->number;
}

std::size_t EditableKernel::hash() const { return std::hash<std::string>()(kernel_->id()); }

}  // namespace unkern
