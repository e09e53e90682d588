#include <unkern/analysis.h>

#include <mutex>

#include "inspect/analysed_walk.h"

namespace unkern {

Checked check(const Binary& binary, const DecodeOptions& options) {
  Checked result;
  std::mutex mutex;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<Finding>> by_kernel;
  const auto visit = [&](const Module& /*module*/, const Kernel& kernel,
                         const listing::Analysis& analysis, TextBuffer& /*out*/) {
    const auto& steps = analysis.program.steps;
    analysis::Verdict verdict = analysis.find_hazards();
    std::vector<Finding> findings;
    findings.reserve(verdict.findings.size());
    for (auto& [step, other, kind, message] : verdict.findings) {
      findings.push_back({std::string(kernel.name), kernel.id(), steps[step].offset,
                          analysis.text_of(step), steps[other].offset, std::string(kind),
                          std::move(message)});
    }
    const std::scoped_lock lock(mutex);
    ++result.kernels;
    result.instructions += steps.size();
    result.unchecked += verdict.unchecked;
    if (!findings.empty()) by_kernel[{kernel.image, kernel.number}] = std::move(findings);
  };
  result.problems =
      inspect::for_each_analysis(binary, options, visit, [](std::string_view /*text*/) {});
  for (auto& [id, findings] : by_kernel)
    std::ranges::move(findings, std::back_inserter(result.findings));
  return result;
}

}  // namespace unkern
