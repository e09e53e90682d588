#include "driver/launch/choice.h"

#include <unkern/device.h>

#include "input/walk.h"
#include "support/fail.h"
#include "target/arch_names.h"

namespace unkern::launching {
namespace {

std::vector<ChosenKernel> selected_entries(const Binary& binary, const Scope& scope) {
  std::vector<ChosenKernel> found;
  const auto access = [](const Image& image) {
    return is_machine_code(image.kind) ? input::Access::kWhole : input::Access::kSkip;
  };
  const auto collect = [&](const input::Piece& piece, std::string_view /*text*/) {
    for (const Kernel* kernel : piece.kernels) {
      if (kernel->is_entry) found.push_back({*piece.module, kernel});
    }
  };
  const Problems problems = input::walk(
      binary, scope, {access, input::stateless([](const input::Piece&, TextBuffer&) {}), collect});
  if (!problems.errors.empty()) fail(join(problems.errors, "\n"));
  return found;
}

/// Newer is greater, and "sm_90a" is greater than "sm_90".
std::pair<unsigned, bool> rank_of(const ChosenKernel& candidate) {
  const std::string_view arch = candidate.module.arch();
  const std::string_view base = target::base_arch(arch);
  return {parse_number<unsigned>(base.substr(base.find('_') + 1)).value_or(0), base != arch};
}

[[noreturn]] void ask_to_choose(const Binary& binary, std::span<const ChosenKernel> candidates) {
  constexpr std::size_t kMostShown = 10;
  std::string list;
  for (const auto& [module, kernel] : candidates.first(std::min(candidates.size(), kMostShown)))
    put(list, "\n  ", kernel->id(), " ", module.arch(), " ", printable(kernel->demangled()));
  fail(binary.name(), ": ", candidates.size(),
       " kernels are selected; choose one with -k or --id:", list,
       candidates.size() > kMostShown ? "\n  ..." : "");
}

}  // namespace

ChosenKernel choose_kernel(const Binary& binary, const Scope& scope, std::string_view gpu) {
  std::vector<ChosenKernel> found = selected_entries(binary, scope);
  if (found.empty()) fail(binary.name(), ": no kernel is selected that the host can launch");
  if (!gpu.empty()) {
    const Device twin(gpu);
    std::erase_if(found, [&](const ChosenKernel& one) { return !twin.runs(one.module.arch()); });
    if (found.empty()) fail(binary.name(), ": none of the selected code runs on a GPU of ", gpu);
  }
  const auto newest = rank_of(std::ranges::max(found, {}, rank_of));
  const std::string_view name = found[0].kernel->name;
  if (std::ranges::all_of(found, [&](const ChosenKernel& one) { return one.kernel->name == name; }))
    std::erase_if(found, [&](const ChosenKernel& one) { return rank_of(one) != newest; });
  if (found.size() > 1) ask_to_choose(binary, found);
  return found[0];
}

}  // namespace unkern::launching
