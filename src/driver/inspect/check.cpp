#include <unkern/analysis.h>

#include <mutex>

#include "driver/inspect/lifting_walk.h"
#include "driver/inspect/results.h"

namespace unkern {

Checked check(const Binary& binary, const DecodeOptions& options) {
  Checked result;
  std::mutex mutex;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<Finding>> by_kernel;
  const auto visit = [&](const Module& /*module*/, const Kernel& kernel,
                         const ir::Function& function, TextBuffer& /*out*/) {
    ir::Verdict verdict = inspect::find_hazards(function);
    std::vector<Finding> findings =
        inspect::place_findings(kernel, function, std::move(verdict.findings));
    const std::scoped_lock lock(mutex);
    ++result.kernels;
    result.instructions += function.instructions.size();
    result.unchecked += verdict.unchecked;
    if (!findings.empty()) by_kernel[{kernel.image, kernel.number}] = std::move(findings);
  };
  result.problems =
      inspect::for_each_function(binary, options, visit, [](std::string_view /*text*/) {});
  for (auto& [id, findings] : by_kernel)
    std::ranges::move(findings, std::back_inserter(result.findings));
  return result;
}

}  // namespace unkern
