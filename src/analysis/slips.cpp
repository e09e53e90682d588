#include "analysis/slips.h"

#include "analysis/forward.h"
#include "analysis/liveness.h"

namespace unkern::analysis {
namespace {

void add_writes(const Function& function, Index index, RegisterSet& set) {
  for (const Access& access : function.accesses_of(function.instructions[index])) {
    if (access.writes) set.insert(access.first, access.count);
  }
}

void step_over(const Function& kernel, Index index, Written& written) {
  add_writes(kernel, index, written.set);
  if (kernel.instructions[index].is_unknown) written.set |= kernel.everything;
}

// Whether a new line of the block copies the register aside before this one, and another copies it
// back: as when it is borrowed.
bool is_put_aside(const Function& fresh, const Revision& revision, Index at, Register id) {
  const Block& block = fresh.blocks[fresh.block_of(at)];
  bool is_copied = false;
  for (Index i = block.first; i < block.end; ++i) {
    const auto accesses = fresh.accesses_of(fresh.instructions[i]);
    const auto own = std::ranges::find(accesses, id, &Access::first);
    if (!revision.is_added(i) || accesses.size() != 2 || own == accesses.end()) continue;
    const Access& other = own == accesses.begin() ? accesses[1] : accesses[0];
    is_copied |= i < at && !own->writes && other.writes;
    if (i >= at && is_copied && own->writes && !other.writes) return true;
  }
  return false;
}

}  // namespace

std::vector<std::optional<Written>> find_written(const Function& kernel) {
  return solve_forward(kernel, Written{kernel.set_at_launch},
                       [&](const Block& block, Written& written) {
                         for (Index i = block.first; i < block.end; ++i)
                           step_over(kernel, i, written);
                       });
}

std::vector<ir::Finding> find_unwritten(const Function& kernel) {
  std::vector<ir::Finding> found;
  const auto step = std::bind_front(step_over, std::cref(kernel));
  for_each_state(
      kernel, Written{kernel.set_at_launch}, step, [&](Index index, const Written& written) {
        const auto accesses = kernel.accesses_of(kernel.instructions[index]);
        for (const Access& access : accesses) {
          const unsigned end = access.first + access.count;
          const unsigned id = written.set.next(false, access.first, end);
          // Unless the properties state its role, an operand that is only partly replaced, or whose
          // use is not known, counts as read too.
          const auto is_it = [&](const Access& other) {
            const ir::Opcode& opcode = *kernel.instructions[index].opcode;
            return other.writes && other.slot == access.slot && other.first == access.first &&
                   (other.is_partial || !(opcode.has("operands") || opcode.has("returns")));
          };
          if (access.writes || id == end || access.slot == ir::kAssumed ||
              !(kernel.machine->file_of(id).is_general || kernel.unset_at_launch.contains(id)) ||
              std::ranges::any_of(accesses, is_it))
            continue;
          found.push_back({index, index, "unwritten-register",
                           concat(kernel.machine->name_of(id),
                                  " is read, and no path to here has written it")});
          break;
        }
      });
  return found;
}

// A register whose old writer is gone was moved or renamed, and is the user's to manage.
std::vector<ir::Finding> find_clobbered_for_others(const Function& old, const Function& fresh,
                                                   const Revision& revision) {
  std::vector<ir::Finding> found;
  RegisterSet watched = old.per_warp;
  RegisterSet managed;
  for (Index i = 0; i < old.instructions.size() && watched != RegisterSet(); ++i) {
    if (!revision.is_kept(i)) add_writes(old, i, managed);
  }
  watched -= managed;
  std::optional<Liveness> liveness;
  Index next_kept = kNowhere;
  for (Index i = fresh.instructions.size(); i-- > 0 && watched != RegisterSet();) {
    if (!revision.is_added(i)) next_kept = revision.old_indices()[i];
    RegisterSet written;
    if (revision.is_added(i) && next_kept != kNowhere) add_writes(fresh, i, written);
    if ((written &= watched) == RegisterSet()) continue;
    if (!liveness) liveness.emplace(old, ir::Branches::kOnValuesThatDiffer);
    (written &= liveness->withheld_at(next_kept)) -= liveness->taken_at(next_kept, 0);
    written.for_each([&](Register id) {
      if (is_put_aside(fresh, revision, i, id)) return;
      found.push_back({i, i, "clobbered-for-others",
                       concat(fresh.machine->name_of(id),
                              " belongs to the whole warp, and threads on another path still need "
                              "it; take one that `dis --live` shows as free")});
    });
  }
  return found;
}

}  // namespace unkern::analysis
