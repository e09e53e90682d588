// The registers that a function's code names.
#pragma once

#include "target/amdgpu/code_object/references.h"

namespace unkern::amdgpu {

struct Needs {
  gcn::RegisterCounts registers;
  bool makes_calls = false;  // or may

  /// Makes room for the other's registers too.
  void add(const Needs& other);
  bool covers(const Needs& other) const;
};

Needs needs_of(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data);

}  // namespace unkern::amdgpu
