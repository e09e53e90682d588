// How many kernels of some libraries use only what the executor implements.
//
// Usage: coverage MEGABYTES LIBRARY...
// Of each architecture of each library it takes images in a seeded random order, up to so many
// megabytes. The exit status is 1 if fewer than 99% of the kernels of some architecture can run.

#include <elf.h>
#include <unkern/device.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <random>

namespace {

struct Tally {
  unsigned kernels = 0;
  unsigned runnable = 0;
  std::map<std::string, unsigned> missing;  // in how many kernels
};

void count(const unkern::Module& module, Tally& tally) {
  // A relocatable image is there for a linker, and no driver launches it.
  if (module.bytes()[offsetof(Elf64_Ehdr, e_type)] == ET_REL) return;
  const unkern::Device device(module.arch());
  std::optional<unkern::LoadedModule> loaded;
  for (const unkern::Kernel& kernel : module.kernels()) {
    if (!kernel.is_entry) continue;
    if (!loaded) loaded = device.load(module);
    const std::vector<std::string> missing = loaded->kernel(kernel).not_implemented();
    ++tally.kernels;
    tally.runnable += missing.empty() ? 1 : 0;
    for (const std::string& form : missing) ++tally.missing[form];
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw unkern::Error("usage: coverage MEGABYTES LIBRARY...");
  std::map<std::string, Tally> tallies;
  for (const char* library : std::span(argv + 2, argv + argc)) {
    const auto binary = unkern::Binary::load(library);
    std::vector<unkern::Image> images(binary.images().begin(), binary.images().end());
    std::ranges::shuffle(images, std::mt19937(1));
    for (const std::string arch : {"sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"}) {
      const double room = std::stod(argv[1]) * (1 << 20);
      double taken = 0;
      for (const unkern::Image& image : images) {
        if (!unkern::is_machine_code(image.kind) || !image.arch.starts_with(arch) || taken >= room)
          continue;
        count(binary.open(image.index), tallies[arch]);
        taken += static_cast<double>(image.size);
      }
    }
  }
  bool is_met = true;
  for (const auto& [arch, tally] : tallies) {
    std::printf("%s: %u of %u kernels\n", arch.c_str(), tally.runnable, tally.kernels);
    for (const auto& [form, kernels] : tally.missing)
      std::printf("  %6u lack %s\n", kernels, form.c_str());
    is_met &= 100 * tally.runnable >= 99 * tally.kernels;
  }
  return is_met ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
