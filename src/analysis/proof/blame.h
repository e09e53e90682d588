// From goals that have failed to the slip in the user's lines.
#pragma once

#include "analysis/proof/equality.h"

namespace unkern::proof {

/// What an Equality was last asked about.
struct Question {
  enum class Kind : std::uint8_t { kEffect, kLoad, kBranch, kOutput };

  Kind kind;
  Index index;          // in the new function
  ir::Register id = 0;  // of an output
};

[[noreturn]] void blame(const Subjects& subjects, const Trace& trace, const Equality& equality,
                        Question question);

}  // namespace unkern::proof
