#pragma once

#include "object/elf/model.h"

namespace unkern::nvidia {

using elf::RelocationType;

/// As cuobjdump names them.
inline constexpr RelocationType kRelocationTypes[] = {
    {0x1, "R_CUDA_32"},
    {0x2, "R_CUDA_64"},
    {0x3, "R_CUDA_G32"},
    {0x4, "R_CUDA_G64"},
    {0x5, "R_CUDA_ABS32_26"},
    {0x6, "R_CUDA_TEX_HEADER_INDEX"},
    {0x7, "R_CUDA_SAMP_HEADER_INDEX"},
    {0x8, "R_CUDA_SURF_HW_DESC"},
    {0x9, "R_CUDA_SURF_HW_SW_DESC"},
    {0xa, "R_CUDA_ABS32_LO_26"},
    {0xb, "R_CUDA_ABS32_HI_26"},
    {0xc, "R_CUDA_ABS32_23"},
    {0xd, "R_CUDA_ABS32_LO_23"},
    {0xe, "R_CUDA_ABS32_HI_23"},
    {0xf, "R_CUDA_ABS24_26"},
    {0x10, "R_CUDA_ABS24_23"},
    {0x11, "R_CUDA_ABS16_26"},
    {0x12, "R_CUDA_ABS16_23"},
    {0x13, "R_CUDA_TEX_SLOT"},
    {0x14, "R_CUDA_SAMP_SLOT"},
    {0x15, "R_CUDA_SURF_SLOT"},
    {0x16, "R_CUDA_TEX_BINDLESSOFF13_32"},
    {0x17, "R_CUDA_TEX_BINDLESSOFF13_47"},
    {0x18, "R_CUDA_CONST_FIELD19_28"},
    {0x19, "R_CUDA_CONST_FIELD19_23"},
    {0x1a, "R_CUDA_TEX_SLOT9_49"},
    {0x1b, "R_CUDA_6_31"},
    {0x1c, "R_CUDA_2_47"},
    {0x1d, "R_CUDA_TEX_BINDLESSOFF13_41"},
    {0x1e, "R_CUDA_TEX_BINDLESSOFF13_45"},
    {0x1f, "R_CUDA_FUNC_DESC32_23"},
    {0x20, "R_CUDA_FUNC_DESC32_LO_23"},
    {0x21, "R_CUDA_FUNC_DESC32_HI_23"},
    {0x22, "R_CUDA_FUNC_DESC_32"},
    {0x23, "R_CUDA_FUNC_DESC_64"},
    {0x24, "R_CUDA_CONST_FIELD21_26"},
    {0x25, "R_CUDA_QUERY_DESC21_37"},
    {0x26, "R_CUDA_CONST_FIELD19_26"},
    {0x27, "R_CUDA_CONST_FIELD21_23"},
    {0x28, "R_CUDA_PCREL_IMM24_26"},
    {0x29, "R_CUDA_PCREL_IMM24_23"},
    {0x2a, "R_CUDA_ABS32_20"},
    {0x2b, "R_CUDA_ABS32_LO_20"},
    {0x2c, "R_CUDA_ABS32_HI_20"},
    {0x2d, "R_CUDA_ABS24_20"},
    {0x2e, "R_CUDA_ABS16_20"},
    {0x2f, "R_CUDA_FUNC_DESC32_20"},
    {0x30, "R_CUDA_FUNC_DESC32_LO_20"},
    {0x31, "R_CUDA_FUNC_DESC32_HI_20"},
    {0x32, "R_CUDA_CONST_FIELD19_20"},
    {0x33, "R_CUDA_BINDLESSOFF13_36"},
    {0x34, "R_CUDA_SURF_HEADER_INDEX"},
    {0x35, "R_CUDA_INSTRUCTION64"},
    {0x36, "R_CUDA_CONST_FIELD21_20"},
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

inline constexpr elf::RelocationTypes kRelocations{kRelocationTypes, "R_CUDA_ABS32_LO_32"};

/// Whether it fills in the target of an absolute call or jump.
constexpr bool is_call(std::uint32_t type) { return type == 0x3a || type == 0x4b || type == 0x72; }

/// The type that fills in the number of a move, in a word of 128 or of 64 bits.
constexpr std::uint32_t half_of_address(bool is_wide, bool is_high) {
  return (is_wide ? 0x38 : 0x2b) + (is_high ? 1 : 0);
}

/// Whether it fills in a 32-bit or a 64-bit address in data; 0 if it does something else.
constexpr std::size_t address_size(std::uint32_t type) {
  return type == 1 || type == 3 ? 4 : type == 2 || type == 4 ? 8 : 0;
}

}  // namespace unkern::nvidia
