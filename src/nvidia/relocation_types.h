#pragma once

#include <cstdint>
#include <string_view>

namespace unkern::nvidia {

struct RelocationType {
  std::uint32_t number;
  std::string_view name;
};

/// Those that 128-bit code and its data use, as cuobjdump names them.
inline constexpr RelocationType kRelocationTypes[] = {
    {0x1, "R_CUDA_32"},
    {0x2, "R_CUDA_64"},
    {0x3, "R_CUDA_G32"},
    {0x4, "R_CUDA_G64"},
    {0x37, "R_CUDA_ABS32_32"},
    {0x38, "R_CUDA_ABS32_LO_32"},
    {0x39, "R_CUDA_ABS32_HI_32"},
    {0x3a, "R_CUDA_ABS47_34"},
    {0x3b, "R_CUDA_ABS16_32"},
    {0x3c, "R_CUDA_ABS24_32"},
    {0x3d, "R_CUDA_FUNC_DESC32_32"},
    {0x3e, "R_CUDA_FUNC_DESC32_LO_32"},
    {0x3f, "R_CUDA_FUNC_DESC32_HI_32"},
    {0x40, "R_CUDA_CONST_FIELD19_40"},
    {0x41, "R_CUDA_BINDLESSOFF14_40"},
    {0x42, "R_CUDA_CONST_FIELD21_38"},
    {0x43, "R_CUDA_INSTRUCTION128"},
    {0x44, "R_CUDA_YIELD_OPCODE9_0"},
    {0x45, "R_CUDA_YIELD_CLEAR_PRED4_87"},
    {0x46, "R_CUDA_32_LO"},
    {0x47, "R_CUDA_32_HI"},
    {0x48, "R_CUDA_UNUSED_CLEAR32"},
    {0x49, "R_CUDA_UNUSED_CLEAR64"},
    {0x4a, "R_CUDA_ABS24_40"},
    {0x4b, "R_CUDA_ABS55_16_34"},
    {0x64, "R_CUDA_ABS20_44"},
    {0x66, "R_CUDA_UNIFIED"},
    {0x67, "R_CUDA_UNIFIED_32"},
    {0x70, "R_CUDA_UNIFIED32_LO_32"},
    {0x71, "R_CUDA_UNIFIED32_HI_32"},
    {0x72, "R_CUDA_ABS56_16_34"},
    {0x73, "R_CUDA_CONST_FIELD22_37"},
};

/// Whether it fills in the target of an absolute call or jump.
constexpr bool is_call(std::uint32_t type) { return type == 0x3a || type == 0x4b || type == 0x72; }

/// Whether it fills in a 32-bit or a 64-bit address in data; 0 if it does something else.
constexpr std::size_t address_size(std::uint32_t type) {
  return type == 1 || type == 3 ? 4 : type == 2 || type == 4 ? 8 : 0;
}

}  // namespace unkern::nvidia
