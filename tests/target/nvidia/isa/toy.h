// A made-up machine with words of 4 and 8 bytes, which shows that the engine needs no vendor.
#pragma once

#include "helpers/files.h"
#include "target/nvidia/isa/table_file.h"

namespace unkern::test {

inline constexpr std::string_view kToyTable = R"(unkern-table 1
arch toy
oracle none
word-size 4
opcode-bits 26-31
registers v/vz s
traits compiled

opcode 0x1
choice saturate 24-25
 00 ""
 01 ".sat"
 10 illegal
choice offset
 * 16-23=0x0 ""
 * "+<hex 16-23@2 signed>"
form "add<=saturate> <v 0-7>, [<s 8-14><=offset>]" usual=15 compiled
uses 0-7/24=w1,r1w1 8-14=r2

opcode 0x2
form "jump <hex 8-15@2,0-7 signed bias=4 relative>"

opcode 0x3
form "mov <v 0-7>, <s 8-14>" 25=0x0
form "mov <v 0-7>, <f32 32-63>" 25=0x1 size=8

end
)";

inline isa::TableSpec read_table_text(std::string_view text) {
  const Scratch scratch;
  return isa::read_table(scratch.write("t", Buffer(text.begin(), text.end())));
}

}  // namespace unkern::test
