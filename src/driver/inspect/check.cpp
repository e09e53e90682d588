#include <unkern/analysis.h>

#include <mutex>

#include "driver/inspect/lifting_walk.h"
#include "driver/inspect/results.h"

namespace unkern {

Checked check(const Binary& binary, const DecodeOptions& options, Unchecked unchecked) {
  using ByKernel = std::map<std::pair<std::size_t, std::size_t>, std::vector<Finding>>;
  Checked result;
  std::mutex mutex;
  ByKernel found;
  ByKernel left;
  const auto visit = [&](const Module& /*module*/, const Kernel& kernel,
                         const ir::Function& function, TextBuffer& /*out*/) {
    ir::Verdict verdict = inspect::find_hazards(function, unchecked == Unchecked::kListed);
    auto findings = inspect::place_findings(kernel, function, std::move(verdict.findings));
    auto doubts = inspect::place_findings(kernel, function, std::move(verdict.unchecked));
    const std::scoped_lock lock(mutex);
    ++result.kernels;
    result.instructions += function.instructions.size();
    result.unchecked += verdict.unchecked_count;
    if (!findings.empty()) found[{kernel.image, kernel.number}] = std::move(findings);
    if (!doubts.empty()) left[{kernel.image, kernel.number}] = std::move(doubts);
  };
  result.problems =
      inspect::for_each_function(binary, options, visit, [](std::string_view /*text*/) {});
  for (auto& [id, own] : found) std::ranges::move(own, std::back_inserter(result.findings));
  for (auto& [id, own] : left) std::ranges::move(own, std::back_inserter(result.left_unchecked));
  return result;
}

}  // namespace unkern
