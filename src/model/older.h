// AMD's older containers, seen as code objects.
#pragma once

#include <unkern/binary.h>

#include "amd/code_object.h"
#include "container/older.h"

namespace unkern::model {

struct OlderImage {
  Bytes bytes;
  container::Older container;  // its code has gone into the next
  amd::CodeObject object;
  std::vector<const container::OlderKernel*> kernels;  // for each function; null unless it is one
};

// All throw Error.

/// `processor` counts for Gallium alone, and may be empty.
OlderImage open_older(Bytes bytes, std::string_view processor);
std::string arch_of_older(Bytes bytes);
std::vector<Kernel> describe_kernels(const OlderImage& image);

/// A fresh one, for an AMD module of any kind.
amd::CodeObject code_object_of(const Module& module);

/// How many registers that says, and the same word for another number.
unsigned registers_in(const container::RegisterCount& count, const amd::Target& target);
std::uint32_t with_registers(const container::RegisterCount& count, const amd::Target& target,
                             unsigned registers);

}  // namespace unkern::model
