#include "tools/run/images.h"

#include <set>
#include <tuple>

#include "support/fail.h"
#include "target/arch_names.h"

namespace unkern::run {
namespace {

/// Orders sm_100, sm_100f, sm_100a, sm_103.
std::pair<unsigned, int> rank_of(std::string_view arch) {
  std::string_view number = target::base_arch(arch);
  take_until(number, '_');
  return {parse_number<unsigned>(number).value_or(0),
          arch.ends_with('a') ? 2 : static_cast<int>(arch.ends_with('f'))};
}

std::set<std::string> archs_of(std::span<const Image> fatbin, ImageKind kind) {
  std::set<std::string> archs;
  for (const Image& image : fatbin) {
    if (image.kind == kind) archs.insert(image.arch);
  }
  return archs;
}

const Image* find_image(const Device& device, std::span<const Image> fatbin) {
  const Image* best = nullptr;
  for (const Image& image : fatbin) {
    if (image.kind != ImageKind::kCubin || !device.runs(image.arch)) continue;
    if (best == nullptr || rank_of(image.arch) > rank_of(best->arch)) best = &image;
  }
  return best;
}

std::optional<Device> device_for(std::string_view arch) {
  try {
    return Device(arch, {.threads = 1});
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::string choose_arch(std::span<const std::vector<Image>> fatbins) {
  std::set<std::string> candidates;
  for (const auto& fatbin : fatbins) candidates.merge(archs_of(fatbin, ImageKind::kCubin));

  std::string best;
  std::tuple<int, int, std::pair<unsigned, int>> best_merit;
  for (const std::string& arch : candidates) {
    const std::optional<Device> device = device_for(arch);
    if (!device) continue;
    int runs = 0;
    int matches = 0;
    for (const auto& fatbin : fatbins) {
      const Image* image = find_image(*device, fatbin);
      runs += image != nullptr;
      matches += image != nullptr && rank_of(image->arch).first == rank_of(arch).first;
    }
    const std::tuple merit(runs, matches, rank_of(arch));
    if (merit > best_merit) std::tie(best, best_merit) = std::tie(arch, merit);
  }
  return best;
}

const Image& choose_image(const Device& device, std::span<const Image> fatbin) {
  if (const Image* image = find_image(device, fatbin)) return *image;

  const std::string own = concat("sm_", device.limits().major, device.limits().minor);
  const std::string recompile = concat("compile it with `nvcc -arch=", own, "`");
  const auto cubins = archs_of(fatbin, ImageKind::kCubin);
  if (cubins.empty()) {
    const bool has_ptx = !archs_of(fatbin, ImageKind::kPtx).empty();
    fail(has_ptx ? "it has only PTX" : "it has no cubin",
         ", and unkern runs machine code: ", recompile);
  }
  const std::vector<Image> images(fatbin.begin(), fatbin.end());
  const std::string other = choose_arch({&images, 1});
  fail("its machine code is for ", join(cubins, ", "), ", and the device is an ", own, ": ",
       other.empty() ? "" : concat("run it with `--arch ", other, "`, or "), recompile);
}

}  // namespace unkern::run
