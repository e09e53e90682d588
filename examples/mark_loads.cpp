// Before each global load, puts the load's number into a register that is free there.
//
// Usage: mark_loads FILE OUT. mark_loads.py is the same pass.

#include <unkern/editable.h>

#include <algorithm>
#include <cctype>
#include <iostream>

namespace {

using unkern::EditableInstruction;
using unkern::EditableKernel;

// With one register more, a block of any size still fits.
constexpr unsigned kRoomy = 60;

bool is_global_load(const EditableInstruction& instruction) {
  const std::vector<unkern::MemoryAccess> accesses = instruction.memory();
  return accesses.size() == 1 && accesses[0].space == "global" && !accesses[0].writes;
}

// One more than the kernel has, if it has room; saving raises its count.
std::optional<std::string> spare_register(const EditableKernel& kernel, char file) {
  const bool sets_budget = std::ranges::any_of(
      kernel.instructions(), [](const auto& one) { return one.mnemonic() == "USETMAXREG"; });
  if (sets_budget || kernel.original().registers > kRoomy) return std::nullopt;
  return file + std::to_string(kernel.original().registers);
}

std::optional<std::string> free_register(const EditableInstruction& before, char file) {
  for (const std::string& name : before.free_registers()) {
    if (name[0] == file && std::isdigit(name[1]) != 0) return name;
  }
  return std::nullopt;
}

std::size_t mark_loads(const EditableKernel& kernel) {
  const bool is_amd = kernel.arch().starts_with("gfx");
  const std::string move = is_amd ? "v_mov_b32 " : "MOV ";
  const char file = is_amd ? 'v' : 'R';
  const std::optional<std::string> spare = spare_register(kernel, file);
  std::size_t count = 0;
  for (const EditableInstruction& load : kernel.instructions()) {
    if (!is_global_load(load)) continue;
    const std::optional<std::string> free = free_register(load, file);
    if (const auto& scratch = free ? free : spare)
      kernel.insert(load.index(), move + *scratch + ", " + std::to_string(count++));
  }
  return count;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw unkern::Error("usage: mark_loads FILE OUT");
  const auto binary = unkern::EditableBinary::load(argv[1]);
  std::size_t count = 0;
  // An image stays unpacked while its kernels live, so they are taken one image at a time.
  for (const unkern::Image& image : binary.original().images()) {
    if (!unkern::is_machine_code(image.kind)) continue;
    for (const EditableKernel& kernel : binary.kernels({.images = {image.index}}))
      count += kernel.original().is_entry ? mark_loads(kernel) : 0;
  }
  for (const std::string& note : binary.save(argv[2])) std::cerr << note << '\n';
  std::cout << "marked " << count << " loads\n";
} catch (const unkern::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
