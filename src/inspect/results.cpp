#include "inspect/results.h"

namespace unkern::inspect {

std::span<const analysis::Block> shown_blocks(const analysis::Graph& graph) {
  using analysis::Block;
  const auto last = std::find_if(graph.blocks.rbegin(), graph.blocks.rend(),
                                 [](const Block& block) { return block.is_reached; });
  const bool is_complete = std::ranges::none_of(
      graph.blocks, [](const Block& block) { return block.is_reached && block.leaves; });
  return std::span(graph.blocks)
      .first(is_complete ? graph.blocks.rend() - last : graph.blocks.size());
}

std::uint32_t start_of(const listing::Analysis& analysis, analysis::BlockIndex block) {
  return analysis.entry_of(analysis.graph.blocks[block].first);
}

std::uint32_t end_of(const listing::Analysis& analysis, analysis::BlockIndex block) {
  return block + 1 < analysis.graph.blocks.size() ? start_of(analysis, block + 1)
                                                  : analysis.program.size;
}

std::vector<Finding> place_findings(const Kernel& kernel, const listing::Analysis& analysis,
                                    std::vector<analysis::Finding>&& found) {
  const auto& steps = analysis.program.steps;
  std::vector<Finding> findings;
  findings.reserve(found.size());
  for (auto& [step, other, kind, message] : found) {
    findings.push_back({std::string(kernel.name), kernel.id(), steps[step].offset,
                        analysis.text_of(step), steps[other].offset, std::string(kind),
                        std::move(message)});
  }
  return findings;
}

}  // namespace unkern::inspect
