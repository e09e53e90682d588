#pragma once

#include <algorithm>
#include <functional>

#include "analysis/unawaited.h"
#include "support/text.h"

namespace unkern::analysis {

struct Finding {
  StepIndex step;  // that comes too early
  StepIndex other;
  std::string_view kind;
  std::string message;
};

struct Verdict {
  std::vector<Finding> findings;  // by step
  std::size_t unchecked = 0;      // steps of unknown effect, and pairs whose latency is not known

  /// Keeps one finding of each kind for a step.
  void settle() {
    const auto key = [](const Finding& finding) { return std::pair(finding.step, finding.kind); };
    std::ranges::stable_sort(findings, {}, key);
    const auto is_same = [&](const Finding& a, const Finding& b) { return key(a) == key(b); };
    findings.erase(std::unique(findings.begin(), findings.end(), is_same), findings.end());
  }
};

/// How a message speaks of a step: "the LDG at 0x40".
using Namer = std::function<std::string(StepIndex)>;

inline Finding describe(const Program& program, const Unawaited& found, const Namer& name,
                        std::string_view fix) {
  return {
      found.consumer, found.producer, found.is_result ? "result-not-awaited" : "source-overwritten",
      concat(program.machine->name_of(found.id),
             found.is_overwritten ? " is written before " : " is read before ",
             name(found.producer), found.is_result ? " has written it; " : " has read it; ", fix)};
}

}  // namespace unkern::analysis
