// What passes can ask before an edit, and after it.

#include <unkern/editable.h>

#include "driver/passes/session.h"
#include "driver/prove/kernel_prover.h"
#include "support/fail.h"

namespace unkern {
namespace {

constexpr std::string_view kKinds[] = {"read-after-write", "write-after-read", "write-after-write",
                                       "memory", "order"};

// The kernel's image with just this listing in it, whatever its hazards.
std::optional<Module> image_with(const passes::Session& session, const passes::Code& code) try {
  const Binary alone = Binary::from_bytes(to_buffer(code.module().bytes()), session.binary.name());
  DecodeOptions options = session.options;
  options.selection.ids = {concat("0.", code.kernel().number)};
  const std::string listing = code.listing();
  const Replacement replacement{code.name(), listing};
  return Binary::from_bytes(
             patch(alone, {&replacement, 1}, options, {.allow_hazards = true}).bytes(),
             alone.name())
      .open(0);
} catch (const Error&) {
  return {};
}

bool is_proved_moved(const passes::Session& session, passes::Code& code, std::size_t from,
                     std::size_t to) try {
  target::Targets targets(session.options.table);
  passes::Code moved(targets.of(code.module()), code.module(), code.kernel(), code.listing());
  moved.move(moved.at(from), to);
  if (!moved.syntax().lines.has_prefixes) moved.reschedule();
  const std::optional<Module> before = image_with(session, code);
  const std::optional<Module> after = image_with(session, moved);
  const std::size_t index = code.kernel().number - 1;
  return before && after &&
         proving::KernelProver(session.options.table)
             .prove({*before, before->kernels()[index]}, {*after, after->kernels()[index]})
             .proved;
} catch (const Error&) {
  return false;
}

}  // namespace

bool EditableInstruction::can_move(const EditableInstruction& before) const {
  const std::scoped_lock lock(hold_->session->mutex);
  passes::Code& code = *hold_->code;
  if (before.hold_->code != hold_->code)
    fail(code.name(), ": that instruction is of another kernel");
  const ir::Index from = code.lifted_index(line_);
  const ir::Index to = code.lifted_index(before.line_);
  const ir::Function& function = code.function();
  const analysis::BlockDependences& dependences = code.dependences();
  const ir::Block& block = function.blocks[function.block_of(from)];
  if (to >= block.first && to < block.end)
    return to <= from ? dependences.may_pass(from, to, from)
                      : dependences.may_pass(from, from + 1, to);
  return dependences.may_leave_block(from) &&
         is_proved_moved(*hold_->session, code, code.index_of(line_), code.index_of(before.line_));
}

std::vector<Dependence> EditableKernel::dependences(const BasicBlock& block) const {
  const std::scoped_lock lock(session_->mutex);
  const std::shared_ptr<passes::Code> code = session_->open(module_, *kernel_);
  const ir::Function& function = code->function();
  const auto found = std::ranges::lower_bound(
      function.blocks, block.start, {},
      [&](const ir::Block& one) { return function.target->entry_of(function, one.first); });
  if (found == function.blocks.end() ||
      function.target->entry_of(function, found->first) != block.start)
    fail(code->name(), ": no block starts at ", Hex{block.start}, " any more");
  const auto hold = std::make_shared<passes::Hold>(passes::Hold{session_, code});
  std::vector<Dependence> all;
  for (const auto& [earlier, later, kind, id] : code->dependences().of(*found)) {
    const auto first = code->line_at(earlier);
    const auto second = code->line_at(later);
    if (first && second)
      all.push_back({{hold, *first},
                     {hold, *second},
                     kKinds[static_cast<int>(kind)],
                     id ? function.machine->name_of(*id) : ""});
  }
  return all;
}

Proof EditableKernel::prove(const Module& module, const Kernel& kernel) const {
  const Module edited = session_->patch_image(module_, {.allow_hazards = true});
  Proof proof = proving::KernelProver(session_->options.table)
                    .prove({module, kernel}, {edited, edited.kernels()[kernel_->number - 1]});
  proof.id = kernel_->id();
  return proof;
}

Proof EditableKernel::prove() const { return prove(module_, *kernel_); }

Proof EditableKernel::prove(const EditableKernel& before) const {
  const Module module = before.session_->patch_image(before.module_, {.allow_hazards = true});
  return prove(module, module.kernels()[before.kernel_->number - 1]);
}

}  // namespace unkern
