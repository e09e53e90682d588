// Shaders for PAL and for Mesa have no descriptor. Their counts of registers are in the values
// that the driver is to put into the hardware's RSRC1 registers, and in PAL's metadata.
#pragma once

#include "target/amdgpu/code_object/code_object.h"

namespace unkern::amdgpu {

struct ShaderNeeds {
  gcn::RegisterCounts registers;
  bool may_be_called;
  unsigned old_vgprs;             // that the old code named; 0 if that is not known
  std::optional<gcn::Wave> wave;  // if the listing says it
};

/// Makes room for these registers in each shader that is that function or may call it. Returns what
/// has risen, as Launch::raise does, and nothing for any other kind of code object. Throws Error.
std::string raise_shader(CodeObject& object, std::size_t index, const ShaderNeeds& needs);

}  // namespace unkern::amdgpu
