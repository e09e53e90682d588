// What the clrx style calls a GPU.
#pragma once

#include <string>

#include "object/elf/notes.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::clrx {

struct Gpu {
  std::string name;  // in a `.gpu` line
  const gcn::Processor& processor;

  /// What a count of SGPRs in blocks is cut to.
  unsigned most_sgprs() const { return processor.major == 9 ? 104 : processor.max_sgprs(); }
};

/// By any name of a processor or of a generation, such as GCN1.1. Throws Error unless it is one of
/// gfx6 to gfx10.
Gpu find_gpu(std::string_view name);

/// For the version in a code object's note.
std::string gpu_of_version(elf::IsaVersion version);

}  // namespace unkern::clrx
