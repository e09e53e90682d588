#pragma once

#include "analysis/blocks.h"

namespace unkern::analysis {

/// An instruction from which control can pass out of its function's code: past the end, into the
/// padding behind it, or into the next function.
struct OpenEnd {
  enum class Kind {
    kRunsOn,
    kAfterCall,  // or after a raw word; neither need come back
    kBranch,
  };

  Kind kind;
  Index index;
};

/// Those that can be reached. Nothing runs on behind a trap.
std::vector<OpenEnd> find_open_ends(const Function& function);

/// With the returns.
std::size_t count_exits(const Function& function);

}  // namespace unkern::analysis
