// What a target finds wrong with a function's waits and stalls.

#pragma once

#include <functional>

#include "ir/instruction.h"

namespace unkern::ir {

struct Finding {
  Index index;  // of the instruction that comes too early
  Index other;
  std::string_view kind;
  std::string message;
};

struct Verdict {
  std::vector<Finding> findings;  // in the order of the code
  std::size_t unchecked =
      0;  // instructions of unknown effect, and pairs whose latency is not known

  /// Keeps one finding of each kind for an instruction.
  void settle() {
    const auto key = [](const Finding& finding) { return std::pair(finding.index, finding.kind); };
    std::ranges::stable_sort(findings, {}, key);
    const auto is_same = [&](const Finding& a, const Finding& b) { return key(a) == key(b); };
    findings.erase(std::unique(findings.begin(), findings.end(), is_same), findings.end());
  }
};

/// How a message speaks of an instruction: "the LDG at 0x40".
using Namer = std::function<std::string(Index)>;

}  // namespace unkern::ir
