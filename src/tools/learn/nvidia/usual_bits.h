#pragma once

#include "tools/learn/nvidia/samples.h"

namespace unkern::learn {

/// The oracle cannot say what belongs in the bits that it does not print, such as the unused carry
/// inputs of an IADD3, yet the hardware may read them. This sets them, for the assembler, to what
/// the compiler most often puts there. A form that the samples lack takes them from the forms of
/// its mnemonic that hide the same bits; failing that they are zero.
void settle_usual_bits(isa::TableSpec& spec, const Family& family, const Samples& samples);

}  // namespace unkern::learn
