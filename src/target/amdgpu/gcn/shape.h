// The operation of an instruction that has been taken apart.
#pragma once

#include "target/amdgpu/gcn/parts.h"

namespace unkern::gcn {

inline constexpr std::string_view kHiddenState =
    "deals in state of the wave that a proof does not follow";

/// What all instructions of one operation have in common.
struct Shape {
  ir::Operation operation;
  std::int32_t offset = 0;
  bool is_guarded = false;
  bool is_inverted = false;
  bool reads_mode = false;
  std::string_view obstacle;
};

/// `key` names the operation if its text does not say all.
Shape shape_of(const Decoder& decoder, const PartReader& reader, ir::Names& names,
               const std::string& key);

}  // namespace unkern::gcn
