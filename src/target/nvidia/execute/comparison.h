// What all comparing instructions share: the relation, and how it is joined with a predicate.

#pragma once

#include "target/nvidia/execute/decoder.h"
#include "target/nvidia/execute/warp.h"

namespace unkern::execute {

class Comparison {
 public:
  /// A relation's place has a bit for each outcome in which it holds: less, equal, greater,
  /// unordered.
  static constexpr std::string_view kRelations =
      "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T";

  explicit Comparison(Decoder& d, bool has_relation = true)
      : outcomes_(has_relation ? d.exactly_one_of(kRelations) : 0),
        join_(d.exactly_one_of("AND OR XOR")) {}

  bool is_constant() const { return outcomes_ == 0 || outcomes_ == 15; }

  template <typename A, typename B>
  Mask operator()(const A& left, const B& right) const {
    const u32 less = holds(0), equal = holds(1), greater = holds(2), unordered = holds(3);
    return where(
        [&](auto a, auto b) {
          return (a < b ? less : a > b ? greater : a == b ? equal : unordered) & 1;
        },
        left, right);
  }

  Mask joined(Mask result, Mask other) const {
    return join_ == 0 ? result & other : join_ == 1 ? result | other : result ^ other;
  }

  /// The second gets the opposite result. If the two are one, the first counts.
  void set(Warp& warp, Mask mask, std::array<PredicateOut, 2> outs, Mask result,
           Predicate other) const {
    const Mask given = warp[other];
    warp.set(outs[1], mask, joined(~result, given));
    warp.set(outs[0], mask, joined(result, given));
  }

 private:
  u32 holds(unsigned outcome) const { return outcomes_ >> outcome & 1; }

  u8 outcomes_;
  u8 join_;
};

}  // namespace unkern::execute
