#include "edit/check_replacement.h"

#include <set>

#include "edit/check_launch.h"
#include "edit/check_origin.h"
#include "input/impl.h"
#include "support/fail.h"

namespace unkern::edit {
namespace {

// Those that a program can ask for by name. The compiler's own come and go with the code.
std::set<std::string_view> variables_of(const Module& module) {
  constexpr std::string_view kCompilersOwn[] = {"$", "__", "_ZZ"};
  const std::optional<amdgpu::CodeObject>& object = module.impl().code_object;
  if (!object && module.image().kind != ImageKind::kCubin) return {};
  const elf::Model& elf = object ? object->elf : module.impl().parts().cubin.elf;
  std::set<std::string_view> names;
  for (const elf::Model::Symbol& symbol : elf.symbols) {
    const std::string_view name = symbol.name;
    if (symbol.entry.st_size == 0 || symbol.section() == 0 ||
        symbol.section() >= elf.sections.size())
      continue;
    const std::string_view section = elf.sections[symbol.section()].name;
    const bool is_variable = object
                                 ? symbol.entry.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT)
                                 : section == ".nv.constant3" || section.starts_with(".nv.global");
    if (is_variable && name.find("_INTERNAL_") == std::string_view::npos &&
        name.find("_GLOBAL__N_") == std::string_view::npos &&
        std::ranges::none_of(kCompilersOwn, [&](auto start) { return name.starts_with(start); }))
      names.insert(name);
  }
  return names;
}

}  // namespace

void check_replacement(const Module& old, const Module& fresh, bool is_meant) {
  const auto refuse = [&](const auto&... pieces) {
    fail(fresh.impl().binary.name(), ": cannot replace ",
         input::place_of(old.impl().binary, old.image()), ": ", pieces...);
  };
  const std::vector<const Kernel*> successors = pair_kernels(fresh, old);
  std::vector<std::string_view> lost;
  for (const Kernel& kernel : old.kernels()) {
    const Kernel* successor = successors[kernel.number - 1];
    if (kernel.is_entry && (successor == nullptr || !successor->is_entry))
      lost.push_back(kernel.name);
  }
  if (!lost.empty()) {
    refuse("it lacks the kernel ", quote_name(lost[0]),
           lost.size() > 1 ? concat(" and ", lost.size() - 1, " more") : "");
  }
  if (is_meant) return;
  const std::set<std::string_view> variables = variables_of(fresh);
  for (const std::string_view name : variables_of(old)) {
    if (!variables.contains(name))
      refuse("it lacks the variable ", quote_name(name),
             "; if the program does not use that, give --allow-hazards");
  }
  for (const Kernel& kernel : old.kernels()) {
    if (kernel.is_entry && !have_same_parameters(kernel, *successors[kernel.number - 1])) {
      refuse("its ", quote_name(kernel.name),
             " has other parameters; if the program passes those, give --allow-hazards");
    }
  }
}

}  // namespace unkern::edit
