// The lines that put registers aside and fetch them again. A register is kept in a virtual one of
// the class that is its home, or in the frame. So a predicate may go to a general register, and the
// next round of allocation may find that this must go to the frame in its turn.

#pragma once

#include "transform/registers/assignment.h"

namespace unkern::transform {

class Spiller {
 public:
  /// Both must outlive it.
  Spiller(VirtualCode& code, ir::Frame& frame) : code_(code), frame_(frame) {}

  /// Saves those of the registers that hold something, and restores them behind the interval.
  void preserve(Interval interval, const ir::RegisterSet& registers);
  /// One round's worth. Its ranges and its function must be those of the last lift.
  void carry_out(Assignment assignment);

  ir::Frame::Words words() const { return words_; }

 private:
  /// Where consecutive registers of a class are kept.
  struct Home {
    const ir::RegisterClass& kind;
    VirtualId keeper = kNowhere;
    std::size_t area = 0;
    std::vector<unsigned> words;  // of the frame, if there is no keeper
  };

  struct Transfer {
    std::string name;
    unsigned element;
  };

  Home make_home(const ir::RegisterClass& kind, unsigned width,
                 std::span<const Interval> intervals = {}, std::span<const Index> places = {});
  unsigned take_word(std::size_t area, std::span<const Interval> intervals);
  NewLines lines_for(const Home& home, std::span<const Transfer> transfers, bool saves, Index place,
                     bool follows) const;
  NewLines in_all_lanes(NewLines lines);
  void spill(const LiveRange& range);
  void spill_at(const LiveRange& range, const Home& home, std::span<const Use* const> uses);
  void lend(const Loan& loan);

  VirtualCode& code_;
  ir::Frame& frame_;
  ir::Frame::Words words_{};
  /// For the words that this round has added, the instructions in which each is taken.
  std::array<std::vector<std::map<Index, Index>>, ir::Frame::kAreas> taken_;
};

}  // namespace unkern::transform
