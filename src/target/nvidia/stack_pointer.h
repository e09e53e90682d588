// What NVIDIA code does with R1, from which a thread's stack grows down.

#pragma once

#include "ir/function.h"

namespace unkern::nvidia {

/// R1 stays a multiple of the widest access.
inline constexpr unsigned kStackAlignment = 16;

struct StackStep {
  enum class Kind : std::uint8_t { kLoad, kAdd, kOther };

  Kind kind;  // a load gives it its first value
  std::int32_t added = 0;
};

bool writes_stack_pointer(const ir::Function& lifted, ir::Index at);
/// Of an instruction that does.
StackStep stack_step(unsigned sm, const ir::Function& lifted, ir::Index at);

std::string load_stack_pointer(unsigned sm);
std::string add_to_stack_pointer(unsigned sm, int bytes);
/// "[R1+0x10]"
std::string on_stack(int offset);

}  // namespace unkern::nvidia
