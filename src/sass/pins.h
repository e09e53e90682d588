// Bits of a word that its text does not settle, as they stand after the operands.
#pragma once

#include "isa/encoder.h"

namespace unkern::sass {

/// " bits[71:64]=0x12 bits[101]=0x1"
std::string format_pins(const isa::Pattern& pins);

/// Moves the pins from the end of `tokens` into `pins`.
std::optional<isa::EncodeFailure> take_pins(std::span<const isa::Token>& tokens,
                                            isa::Pattern& pins);

}  // namespace unkern::sass
