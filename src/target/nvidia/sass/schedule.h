// Working out the control codes of the lines that have no prefix, which are called *open*.
//
// They start with the least stall of their operation and no scoreboards. Then each hazard that one
// of them takes part in, or lies within, is mended: with a scoreboard that is free, a wait on the
// consumer, or more stall just before it. Other lines change only where a hazard ends on them, or
// the open ones have no room for the stall.
#pragma once

#include "target/nvidia/sass/lifter.h"

namespace unkern::sass {

/// Changes the control codes in the encodings of a function that has been assembled, and blames the
/// lines that cannot be made safe. Where no line has room for a stall, it returns the places for
/// NOPs, rising, with which it must be called again.
std::vector<ir::Index> schedule(Lifter& lifter, const Layout& layout, ir::Function& function,
                                Faults& faults);

}  // namespace unkern::sass
