// Which effect of the new function is which of the old one's, and whether effects and loads have
// only passed what they may pass.
#pragma once

#include "analysis/proof/colours.h"
#include "analysis/proof/overlap.h"

namespace unkern::proof {

class Events {
 public:
  Events(const Subjects& subjects, const PairedGraph& graph, const Trace& trace,
         const analysis::Ordering& ordering, const Colours& colours, Budget& budget);

  /// Pairs the effects of an edge. Throws Difference.
  void pair(EdgeIndex edge);
  /// Of an effect, by its place among those of its side; kNowhere for a wait that was added.
  std::uint32_t partner_of(Side side, std::uint32_t effect) const {
    return partners_[side][effect];
  }

  /// Why the new load may read other bytes than the old one from the same address; empty if it
  /// cannot. Both must lie on all paths to some place, and all edges must have been paired.
  std::string find_obstacle(const Event& old, const Event& fresh);
  /// Why the new event may overtake what the old one waits for; empty if it cannot.
  std::string find_lost_wait(const Event& old, const Event& fresh) const;
  /// Whether the old load is executed whenever the new one is, which then cannot fault anew.
  bool covers(const Event& old, const Event& fresh);

 private:
  std::span<const Event> effects_on(EdgeIndex edge, Side side) const;
  void link(std::uint32_t old, std::uint32_t fresh);
  template <typename Key>
  void pair_by(EdgeIndex edge, const Key& key);
  void pair_waits(EdgeIndex edge);
  void check_all_are_paired(EdgeIndex edge) const;
  void check_order(EdgeIndex edge);
  void check_counts(const Event::Counts& old, const Event::Counts& fresh, Index at) const;
  const Event* find_between(Side side, const Event& early, const Event& late, bool& passes_loop);
  const Event* find_beside(Side side, const Event& early, const Event& late,
                           std::span<const NodeIndex> passed);
  /// The first among the effects that `is_passed`, and that the load may not pass.
  template <typename Test>
  const Event* find_conflict(Side side, const Event& load, std::span<const Event> effects,
                             const Test& is_passed);
  /// The place in the new function of an instruction that the old one has.
  Index new_place_of(Index old) const;

  const Subjects& subjects_;
  const PairedGraph& graph_;
  const Trace& trace_;
  const analysis::Ordering& ordering_;
  const Colours& colours_;
  Budget& budget_;
  Overlaps overlaps_;
  Both<std::vector<std::uint32_t>> partners_;
  std::vector<std::uint32_t> reaches_;  // by edge, how many places apart two partners lie at most
  std::vector<std::uint32_t> visits_;   // by node, the last search that came by
  std::uint32_t search_ = 0;
};

}  // namespace unkern::proof
