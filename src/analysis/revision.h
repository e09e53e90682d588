// An edit answers for what it changed. Shipped code breaks the rules here and there, and runs, so
// the findings of edited code are held against those of the code that it replaces.
#pragma once

#include "analysis/blocks.h"
#include "ir/findings.h"

namespace unkern::analysis {

/// Its hazards, with the pairs that are closer than the evidence covers.
std::vector<ir::Finding> find_doubtful(const Function& function, const ir::Namer& name);

class Revision {
 public:
  /// Both must be lifted, and outlive it.
  Revision(const Function& old, const Function& fresh);

  /// For each instruction, the old one with the same opcode and registers in that place; kNowhere
  /// for one that was added, moved or given other registers.
  std::span<const Index> old_indices() const { return old_indices_; }
  bool is_kept(Index old_index) const { return is_kept_[old_index]; }
  bool is_added(Index index) const { return old_indices_[index] == kNowhere; }
  /// Whether an instruction that only waits was deleted or changed.
  bool has_lost_a_wait() const { return has_lost_a_wait_; }

  /// Takes out of `now` all that the old code `had`, unless it is worse.
  void keep_new(std::vector<ir::Finding>& now, std::span<const ir::Finding> had) const;

 private:
  const Function& old_;
  const Function& fresh_;
  std::vector<Index> old_indices_;
  std::vector<bool> is_kept_;
  bool has_lost_a_wait_ = false;
};

}  // namespace unkern::analysis
