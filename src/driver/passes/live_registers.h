// Which registers are free, kept up through edits that leave the control flow alone. Each line has
// a home: the instruction of the last whole analysis in whose place it now runs.
#pragma once

#include <memory>

#include "driver/listing/live_margin.h"
#include "driver/passes/lines.h"

namespace unkern::passes {

class LiveRegisters {
 public:
  /// `homes` are by the lines' ids. Before Volta, instructions issue in pairs, and edits are not
  /// followed.
  LiveRegisters(std::shared_ptr<const ir::Function> function, std::vector<ir::Index> homes,
                bool follows_edits);

  const ir::Function& function() const { return *function_; }
  const analysis::Liveness& liveness() { return margin_.liveness(); }
  std::vector<std::string> free_at(const Lines& lines, std::size_t index);

  /// The lines from `index` on, one for each instruction of `added`, have come to stand beside the
  /// line `neighbour`, or in its place. Unless they `come_before` it, it must not be a branch.
  /// False if the edit cannot be followed; this is then of no more use.
  bool follow(const Lines& lines, std::size_t index, const ir::Function& added, Lines::Id neighbour,
              bool come_before);

 private:
  analysis::LooseInstruction instruction_for(Lines::Id id) const;
  bool is_plain(const ir::Effects& instruction, std::span<const ir::Access> accesses) const;

  std::shared_ptr<const ir::Function> function_;
  listing::LiveMargin margin_;
  std::vector<ir::Index> homes_;
  std::unordered_map<Lines::Id, analysis::LooseInstruction> added_;
  bool follows_edits_;
};

}  // namespace unkern::passes
