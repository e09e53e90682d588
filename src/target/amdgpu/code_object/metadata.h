// What metadata says of each kernel.
#pragma once

#include <unkern/kernel.h>

#include "object/container/msgpack.h"
#include "target/amdgpu/code_object/directives.h"

namespace unkern::amdgpu {

namespace msgpack = container::msgpack;

struct KernelMetadata {
  msgpack::Value entry;
  std::string_view name;  // of its function
  Counts counts;
  unsigned agprs = 0;
  std::vector<Parameter> parameters;
};

/// Of any version; that of v2 must be MessagePack by now. Throws Error.
std::vector<KernelMetadata> read_metadata(Bytes document);

}  // namespace unkern::amdgpu
