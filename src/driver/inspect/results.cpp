#include "driver/inspect/results.h"

namespace unkern::inspect {

std::span<const ir::Block> shown_blocks(const ir::Function& function) {
  using ir::Block;
  const auto last = std::find_if(function.blocks.rbegin(), function.blocks.rend(),
                                 [](const Block& block) { return block.is_reached; });
  const bool is_complete = std::ranges::none_of(
      function.blocks, [](const Block& block) { return block.is_reached && block.leaves; });
  return std::span(function.blocks)
      .first(is_complete ? function.blocks.rend() - last : function.blocks.size());
}

std::uint32_t start_of(const ir::Function& function, ir::BlockIndex block) {
  return function.target->entry_of(function, function.blocks[block].first);
}

std::uint32_t end_of(const ir::Function& function, ir::BlockIndex block) {
  return block + 1 < function.blocks.size() ? start_of(function, block + 1) : function.code.size();
}

ir::Verdict find_hazards(const ir::Function& function, bool lists_unchecked) {
  const auto name = [&](ir::Index index) {
    const ir::Instruction& instruction = function.instructions[index];
    return concat("the ", instruction.opcode->mnemonic, " at ", Hex{instruction.offset});
  };
  ir::Verdict verdict = function.target->find_hazards(function, {name, lists_unchecked});
  ir::thin_out(verdict.findings);
  return verdict;
}

std::vector<Finding> place_findings(const Kernel& kernel, const ir::Function& function,
                                    std::vector<ir::Finding>&& found) {
  const auto& instructions = function.instructions;
  std::vector<Finding> findings;
  findings.reserve(found.size());
  for (auto& [index, other, kind, message, shortfall] : found) {
    findings.push_back({std::string(kernel.name), kernel.id(), instructions[index].offset,
                        function.target->text_of(function, index), instructions[other].offset,
                        std::string(kind), std::move(message)});
  }
  return findings;
}

}  // namespace unkern::inspect
