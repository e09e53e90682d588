// Before each global load, puts the load's number into a register that is free there.
//
// Usage: mark_loads FILE OUT. mark_loads.py is the same pass.

#include <unkern/editable.h>

#include <cctype>
#include <iostream>

namespace {

using unkern::EditableInstruction;
using unkern::EditableKernel;

// A kernel with more registers can have no other, and is left alone.
constexpr unsigned kRoomy = 252;

bool is_global_load(const EditableInstruction& instruction) {
  return instruction.mnemonic() == "LDG" || instruction.mnemonic().starts_with("global_load");
}

bool is_amd(const EditableKernel& kernel) { return kernel.arch().starts_with("gfx"); }

// A free general register, or else one more than the kernel has; saving raises its count.
std::string scratch_register(const EditableKernel& kernel, const EditableInstruction& before) {
  const char prefix = is_amd(kernel) ? 'v' : 'R';
  for (const std::string& name : before.free_registers()) {
    if (name[0] == prefix && std::isdigit(name[1]) != 0) return name;
  }
  return prefix + std::to_string(kernel.original().registers);
}

std::size_t mark_loads(const EditableKernel& kernel) {
  // Ask first and edit afterwards, so that liveness is worked out once.
  std::vector<std::pair<EditableInstruction, std::string>> loads;
  for (const EditableInstruction& load : kernel.instructions()) {
    if (is_global_load(load)) loads.emplace_back(load, scratch_register(kernel, load));
  }
  const std::string move = is_amd(kernel) ? "v_mov_b32 " : "MOV ";
  for (std::size_t number = 0; number < loads.size(); ++number) {
    const auto& [load, scratch] = loads[number];
    kernel.insert(load.index(), move + scratch + ", " + std::to_string(number));
  }

  // A clause is a hint that only loads follow.
  for (const EditableInstruction& instruction : kernel.instructions()) {
    if (!loads.empty() && instruction.mnemonic() == "s_clause") kernel.remove(instruction.index());
  }
  return loads.size();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw unkern::Error("usage: mark_loads FILE OUT");
  const auto binary = unkern::EditableBinary::load(argv[1]);
  std::size_t count = 0;
  unkern::SchedulingOptions scheduling;
  for (const EditableKernel& kernel : binary.kernels()) {
    if (!kernel.original().is_entry || kernel.original().registers > kRoomy) continue;
    count += mark_loads(kernel);
    // NVIDIA's new lines are scheduled as they come; AMD's get their waits on request.
    scheduling.reschedule |= is_amd(kernel);
  }
  for (const std::string& note : binary.save(argv[2], scheduling)) std::cerr << note << '\n';
  std::cout << "marked " << count << " loads\n";
} catch (const unkern::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
