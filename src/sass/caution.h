// Safe control codes for the lines that have no prefix.
//
// Such a line waits on every barrier, stalls for as long as it can, and makes the next one wait for
// its result. The compiler's own instructions change only where that is not enough:
//  - the one before it loses `.reuse`, since the operand cache does not survive the line, and on
//    Maxwell and Pascal no longer issues together with the next;
//  - those before it stall longer, if a result that it touches may still be in the pipeline;
//  - a load or store that touches its registers and signals no barrier gets one.
// "Before" is along every path, so the end of a loop comes before its head.
#pragma once

#include <span>
#include <vector>

#include "sass/flow.h"

namespace unkern::sass {

struct Unsafe {
  std::size_t index;
  const char* reason;
};

/// `lines` are the sorted indices of those words. Returns the ones that cannot be made safe.
std::vector<Unsafe> schedule_cautiously(const isa::Table& table, const ControlRules& rules,
                                        const Flow& flow, std::span<Word> words,
                                        std::span<const std::size_t> lines);

}  // namespace unkern::sass
