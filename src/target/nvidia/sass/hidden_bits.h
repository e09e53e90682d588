// Bits of a word that its text does not settle, as they stand after the operands.
#pragma once

#include "target/nvidia/isa/encoder.h"

namespace unkern::sass {

/// " bits[71:64]=0x12 bits[101]=0x1"
std::string format_hidden_bits(const isa::Pattern& hidden_bits);

/// Moves the hidden bits from the end of `tokens` into `hidden_bits`.
std::optional<isa::EncodeFailure> take_hidden_bits(std::span<const isa::Token>& tokens,
                                                   isa::Pattern& hidden_bits);

}  // namespace unkern::sass
