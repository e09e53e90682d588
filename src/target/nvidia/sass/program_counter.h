// Before sm_90, LEPC gives only its own address, and code adds a distance to have a return address.
// The compiler adds it before the call:
//
//     MOV R3, B;  LEPC R10;  MOV R20, A;  IADD3 R20, -R20, R3, R10;  CALL.ABS R8
//
// where A is the offset of the LEPC and B the offset to return to. Hand-written code has the
// callee add it, the same for all its callers:
//
//     LEPC R124;  CALL.REL callee;  ...  RET.ABS R124 0x20
//
// So the value is followed along every path, through copies and sums, to the jump that uses it.
#pragma once

#include "target/nvidia/sass/addresses.h"

namespace unkern::sass {

/// `reads` are the indices of the LEPCs that name no label. Adds to `found`.
void follow_program_counter(const isa::Table& table, Roles& roles, const Code& code,
                            std::span<const std::size_t> reads, CodeAddresses& found);

/// The first instruction from `index` on that is no NOP, or the end.
std::size_t skip_nops(const isa::Table& table, const Code& code, std::size_t index);

}  // namespace unkern::sass
