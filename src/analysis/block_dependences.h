// Which instructions of a basic block must keep their order, for the block to compute the same. Any
// order that keeps these can be proved, once it has its waits and stalls.
#pragma once

#include "analysis/ordering.h"

namespace unkern::analysis {

class BlockDependences {
 public:
  struct Edge {
    enum class Kind : std::uint8_t {
      kReadAfterWrite,
      kWriteAfterRead,
      kWriteAfterWrite,
      kMemory,
      kOrder
    };

    Index earlier;
    Index later;
    Kind kind;
    std::optional<Register> id;
  };

  /// The function must outlive it.
  BlockDependences(const Function& function, ir::Semantics semantics);

  /// By their later instruction. One that follows from others may be left out.
  std::vector<Edge> of(const Block& block) const;
  /// Whether an instruction may pass those from `first` to `end`, which are next to it in its
  /// block.
  bool may_pass(Index index, Index first, Index end) const;
  /// Whether it is one that a proof can follow into another block.
  bool may_leave_block(Index index) const;

 private:
  /// Registers, and behind them the resources.
  static constexpr unsigned kThings = ir::RegisterSet::kSize + 32;

  /// Calls `visit(thing, writes)`, for reads first.
  template <typename Visitor>
  void for_each_thing(Index index, const Visitor& visit) const;

  const Function& function_;
  const ir::Semantics semantics_;
  const Ordering ordering_;
};

}  // namespace unkern::analysis
