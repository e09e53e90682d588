// AMD's legacy containers, seen as code objects.
#pragma once

#include <unkern/binary.h>

#include "object/container/legacy.h"
#include "target/amdgpu/code_object/code_object.h"

namespace unkern::amdgpu {

struct LegacyImage {
  Bytes bytes;
  container::Legacy container;  // its code has gone into the next
  CodeObject object;
  std::vector<const container::LegacyKernel*> kernels;  // for each function; null unless it is one
};

// All throw Error.

/// `processor` counts for Gallium alone, and may be empty.
LegacyImage open_legacy(Bytes bytes, std::string_view processor);
std::string arch_of_legacy(Bytes bytes);
std::vector<Kernel> describe_kernels(const LegacyImage& image);

/// A fresh one, for an AMD module of any kind.
CodeObject code_object_of(const Module& module);

/// How many registers that says, and the same word for another number.
unsigned registers_in(const container::RegisterCount& count, const TargetId& target);
std::uint32_t with_registers(const container::RegisterCount& count, const TargetId& target,
                             unsigned registers);

}  // namespace unkern::amdgpu
