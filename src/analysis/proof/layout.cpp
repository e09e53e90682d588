#include "analysis/proof/layout.h"

#include "support/bytes.h"

namespace unkern::proof {

using ir::Input;

Layout::Layout(const Subjects& subjects, Slots plan, Trace& trace) : slots(plan) {
  constexpr std::uint32_t kMostSlots = 2048;
  // The last stands for all that is no register, which spares a branch.
  std::array<bool, ir::RegisterSet::kSize + 1> is_used{};
  const auto note = [&](Input input) {
    is_used[input.is_register() ? input.value() : ir::RegisterSet::kSize] = true;
  };
  for (const Subject& subject : subjects) {
    std::ranges::for_each(subject.semantics.inputs, note);
    for (const ir::Register id : subject.semantics.results) is_used[id] = true;
    for (const ir::Statement& statement : subject.semantics.statements) note(statement.guard[0]);
    subject.function.reserved.for_each([&](ir::Register id) { is_used[id] = true; });
  }
  warp_places.fill(kNoLocation);
  for (ir::Register id = 0; id < ir::RegisterSet::kSize; ++id) {
    if (!is_used[id]) continue;
    locations[id] = trace.registers.size();
    trace.registers.push_back(id);
    const ir::Semantics& semantics = subjects[kOld].semantics;
    if (!semantics.threads_part || !semantics.per_warp.contains(id)) continue;
    warp_places[id] = trace.warp_registers.size();
    trace.warp_registers.push_back(id);
  }
  first_slot = trace.registers.size();
  const auto& [old, fresh] = subjects;
  frame_start = slots == Slots::kAll ? 0 : align_up(old.frame_size, kWord);
  const std::uint32_t end = slots == Slots::kNone ? 0 : std::max(old.frame_size, fresh.frame_size);
  size = first_slot + std::min((end - std::min(end, frame_start)) / kWord, kMostSlots);
}

}  // namespace unkern::proof
