// Branch relaxation. A branch spans 128 KiB. One whose label lies further away goes there by hops:
// `s_branch` instructions that stand in islands between the function's own. That needs no register
// and changes no state, so it is right anywhere.
#pragma once

#include "target/amdgpu/listing/function_info.h"

namespace unkern::amdgpu {

/// The islands of one function. It is laid out again until link() succeeds or plan() gives up.
class Islands {
 public:
  /// To a label. Every layout must have the same ones, in the same order.
  struct Branch {
    std::uint64_t offset;
    std::uint64_t target;
  };

  static constexpr std::uint64_t kReach = 128 << 10;

  /// Chooses the hops for a layout that did not link. False if there is no way.
  bool plan(const gcn::Decoder& decoder, const ir::Function& listed,
            std::span<const Branch> branches);
  /// Whether an island comes right behind this instruction, in the layout that is being made.
  bool is_due(ir::Index index) const {
    return next_ < islands_.size() && islands_[next_].behind == index;
  }
  /// Adds it to the code. `branch` is the word of an `s_branch 0`.
  void put_next(Buffer& code, std::uint32_t branch);
  /// Fills in the branches and the hops. False if one does not reach.
  bool link(Buffer& code, std::span<const Branch> branches) const;

  std::size_t hop_count() const { return hops_.size(); }
  /// The index of the first branch that takes a hop.
  std::size_t first_far_branch() const { return hops_.at(0).branch; }
  /// Whether a hop lies between two places, which a distance that is a number would not allow for.
  bool separate(std::uint64_t one, std::uint64_t other) const;

 private:
  static constexpr std::size_t kLabel = ~std::size_t{0};

  struct Island {
    ir::Index behind;
    std::uint64_t place;  // in the layout with no hops
    bool needs_jump;      // over it, since control falls into it
    std::size_t hops = 0;
    std::uint64_t offset = 0;  // of the first hop
  };
  struct Hop {
    std::size_t island;
    std::size_t rank;    // within that
    std::size_t branch;  // one of those that it serves
    std::size_t next = kLabel;
  };

  void find_places(const gcn::Decoder& decoder, const ir::Function& listed);
  bool route(std::size_t branch,
             std::map<std::pair<std::size_t, std::uint64_t>, std::size_t>& known);
  std::uint64_t offset_of(const Hop& hop) const;

  std::vector<Branch> unrelaxed_;  // in the layout with no hops
  std::vector<Island> islands_;
  std::vector<Hop> hops_;
  std::vector<std::size_t> first_hops_;  // for each branch
  std::uint64_t margin_ = 0;             // what is left of a branch's reach for islands on its way
  std::size_t next_ = 0;
};

}  // namespace unkern::amdgpu
