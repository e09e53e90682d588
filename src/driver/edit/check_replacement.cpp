#include "driver/edit/check_replacement.h"

#include <set>

#include "driver/edit/check_launch.h"
#include "input/impl.h"
#include "support/fail.h"
#include "target/module_data.h"

namespace unkern::edit {
void check_replacement(const Module& old, const Module& fresh, bool is_meant,
                       const std::set<std::string_view>& removed) {
  const auto refuse = [&](const auto&... pieces) {
    fail(fresh.impl().binary.name(), ": cannot replace ",
         input::place_of(old.impl().binary, old.image()), ": ", pieces...);
  };
  const std::vector<const Kernel*> successors = pair_kernels(fresh, old);
  std::vector<std::string_view> lost;
  for (const Kernel& kernel : old.kernels()) {
    const Kernel* successor = successors[kernel.number - 1];
    if (kernel.is_entry &&
        (successor == nullptr ? !removed.contains(kernel.name) : !successor->is_entry))
      lost.push_back(kernel.name);
  }
  if (!lost.empty()) {
    refuse("it lacks the kernel ", quote_name(lost[0]),
           lost.size() > 1 ? concat(" and ", lost.size() - 1, " more") : "");
  }
  if (is_meant) return;
  const std::set<std::string_view> variables = target::variables_of(fresh);
  for (const std::string_view name : target::variables_of(old)) {
    // HIP names a byte after each compilation, and no program looks for it.
    if (!variables.contains(name) && !name.starts_with("__hip_cuid_"))
      refuse("it lacks the variable ", quote_name(name),
             "; if the program does not use that, give --allow-hazards");
  }
  for (const Kernel& kernel : old.kernels()) {
    const Kernel* successor = successors[kernel.number - 1];
    if (kernel.is_entry && successor != nullptr && !ir::have_same_parameters(kernel, *successor)) {
      refuse("its ", quote_name(kernel.name),
             " has other parameters; if the program passes those, give --allow-hazards");
    }
  }
}

}  // namespace unkern::edit
