// Hopper's warpgroups: products that go on after they are issued, and register budgets.
//
// A product reads and writes its registers until a WARPGROUP.DEPBAR covers its group, which the
// first product with `gsb0` from it on has closed. It sees what other instructions did to those
// registers only through a WARPGROUP.ARRIVE. After USETMAXREG a warp owns so many registers and no
// more; those that it gives back go into its block's pool, and those that it asks for come from it.
#pragma once

#include "ir/findings.h"
#include "ir/restrictions.h"
#include "target/nvidia/sass/lifter.h"

namespace unkern::sass {

void check_warpgroups(const ir::Function& function, const ir::Namer& name,
                      std::vector<ir::Finding>& findings);

/// Adds the registers of products in flight, and those past the budget.
void withhold_for_warpgroups(const ir::Function& function, ir::Restrictions& restrictions);

/// A finding if the warpgroups of `fresh` ask for more than the pool has, when they divide their
/// work as those of `old` can have. `threads` is 0 if the size of a block is not known.
std::optional<ir::Finding> check_pool(const ir::Function& old, const ir::Function& fresh,
                                      std::span<const ir::Index> old_indices,
                                      std::uint64_t threads);

/// Whether it is a wait that parts the two, and no number of cycles.
inline bool awaits_warpgroup(const ir::Function& function, const analysis::Dependence& dependence) {
  const auto is_product = [&](ir::Index index) {
    return Lifter::kind_of(function.instructions[index]).is_warpgroup_product();
  };
  return is_product(dependence.producer) &&
         function.machine->files[0].has(dependence.earlier->first) &&
         (dependence.later == nullptr || !is_product(dependence.consumer));
}

}  // namespace unkern::sass
