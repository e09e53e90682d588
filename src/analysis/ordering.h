// Which instructions must keep their order for a reason that their registers do not show.
//
// Most of AMD's waits only guard registers, and `check` answers for those. A wait *matters* here if
// it makes accesses finish before something that can tell, such as a barrier.
#pragma once

#include "analysis/blocks.h"
#include "ir/semantics.h"

namespace unkern::analysis {

struct Claim {
  ir::Resources reads = 0;
  ir::Resources writes = 0;

  /// The resources for which the two keep their order.
  ir::Resources against(Claim other) const {
    return (writes & (other.reads | other.writes)) | (other.writes & reads);
  }
};

class Ordering {
 public:
  Ordering(const Function& function, const ir::Semantics& semantics);

  /// The counters for which that instruction's wait matters.
  std::uint8_t awaited_at(Index index) const { return waits_.empty() ? 0 : waits_[index].counters; }
  /// Those for which some wait does.
  std::uint8_t awaited() const { return all_awaited_; }
  /// Those on which it also matters how many accesses are under way, and in which order.
  std::uint8_t counted() const { return counted_; }

  /// It serves the instructions of an edited copy too.
  Claim claim_of(const Instruction& instruction, const ir::Operation& operation) const;
  /// Of that instruction's wait for some of those counters.
  Claim claim_of_wait(Index index, std::uint8_t mask) const;

 private:
  struct Wait {
    std::uint8_t counters = 0;
    std::uint8_t before_accesses = 0;  // those that plain accesses behind it may count on
    std::uint8_t before_stores = 0;    // those that only stores may
  };

  std::vector<Wait> waits_;  // by instruction
  std::uint8_t all_awaited_ = 0;
  std::uint8_t counted_ = 0;
};

}  // namespace unkern::analysis
