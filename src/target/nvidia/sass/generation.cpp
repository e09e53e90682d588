#include "target/nvidia/sass/generation.h"

#include <charconv>

namespace unkern::sass {
namespace {

using isa::bit_range;

constexpr Word kFermiOpcode = bit_range(0, 4) | bit_range(55, 9);
constexpr Word kFermiExit = 0x8000000000001de7;

constexpr Generation kGenerations[] = {
    {.first_sm = 70,
     .opcode_bits = bit_range(0, 12),
     .guard_shift = 12,
     .reuse_bits = bit_range(122, 3),
     .exit = Word{0x000fea0003800000} << 64 | 0x794d,
     .most_registers = 255,
     .reserved_registers = 2},
    {.first_sm = 50,
     .layout = {8,
                Scheduling::kScoreboards,
                3,
                0,
                21,
                {},
                Word{0x7e0} << kControlShift | 0x50b0000000070f00},
     .opcode_bits = bit_range(51, 13),
     .guard_shift = 16,
     .reuse_bits = bit_range(122, 4),
     .exit = Word{0x7ff} << kControlShift | 0xe30000000007000f,
     .most_registers = 255},
    {.first_sm = 32,
     .layout = {8,
                Scheduling::kByte,
                7,
                2,
                8,
                {0xf800000000000003, 0x0800000000000000},
                0x85800000001c3c02,
                0x12007ffffc1c003c},
     .opcode_bits = bit_range(0, 2) | bit_range(54, 10),
     .guard_shift = 18,
     .exit = 0x18000000001c003c,
     .most_registers = 255},
    {.first_sm = 30,
     .layout = {8,
                Scheduling::kByte,
                7,
                4,
                8,
                {0xf00000000000000f, 0x2000000000000007},
                0x4000000000001de4,
                0x4003ffffe0001de7},
     .opcode_bits = kFermiOpcode,
     .guard_shift = 10,
     .exit = kFermiExit,
     .most_registers = 63},
    {.first_sm = 1,
     .layout = {8, Scheduling::kNone},
     .opcode_bits = kFermiOpcode,
     .guard_shift = 10,
     .exit = kFermiExit,
     .most_registers = 63},
};

}  // namespace

unsigned sm_number(std::string_view arch) {
  unsigned sm = 0;
  if (arch.starts_with("sm_")) std::from_chars(arch.data() + 3, arch.data() + arch.size(), sm);
  return sm;
}

const Generation& generation_of(unsigned sm) {
  for (const Generation& generation : kGenerations) {
    if (sm >= generation.first_sm) return generation;
  }
  return kGenerations[0];
}

}  // namespace unkern::sass
