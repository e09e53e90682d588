// What the executing lanes of a warp work out together.

#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/minifloat.h"
#include "target/nvidia/execute/warp.h"

namespace unkern::execute {
namespace {

// A lane that does not execute gives zero.
Action shuffle(Decoder& d) {
  enum { kIndex, kUp, kDown, kButterfly };
  const unsigned mode = d.exactly_one_of("IDX UP DOWN BFLY");
  const PredicateOut is_valid = d.predicate_out();
  const Out out = d.out();
  const In<> value = d.in();
  const In<> step = d.in();
  const In<> bounds = d.in();
  return [=](Warp& warp, Mask mask) {
    const auto limits =
        each([](u32 lane, u32 c) -> s32 { return blend(c >> 8 & 31, lane, c & 31); }, kLaneNumbers,
             warp[bounds]);
    const auto sources = each(
        [&](u32 lane, u32 b, u32 c) -> s32 {
          b &= 31;
          return mode == kIndex  ? blend(c >> 8 & 31, lane, b)
                 : mode == kUp   ? lane - b
                 : mode == kDown ? lane + b
                                 : lane ^ b;
        },
        kLaneNumbers, warp[step], warp[bounds]);
    const Mask valid = mode == kUp ? where(std::greater_equal(), sources, limits)
                                   : where(std::less_equal(), sources, limits);
    const Row given = each(std::bit_and(), warp[value], Flags{mask});
    const Row lanes = each(blend, Flags{valid}, sources, kLaneNumbers);
    warp.set(out, mask, each([&](u32 lane) { return given[lane]; }, lanes));
    warp.set(is_valid, mask, valid);
  };
}

Action vote(Decoder& d) {
  enum { kAll, kAny, kEqual };
  const unsigned mode = d.exactly_one_of("ALL ANY EQ");
  const Out ballot = d.next_is(OperandKind::kRegister) ? d.out() : Out();
  const PredicateOut result = d.predicate_out();
  return [=, in = d.predicate()](Warp& warp, Mask mask) {
    const Mask votes = warp[in] & mask;
    warp.fill(ballot, mask, votes);
    warp.set(result, mask,
             all_if(mode == kAny ? votes != 0 : votes == mask || (mode == kEqual && votes == 0)));
  };
}

Action match(Decoder& d) {
  const bool wants_all = d.exactly_one_of("ANY ALL") == 1;
  const bool is_wide = d.has("U64");
  const PredicateOut are_same = d.optional_predicate_out();
  const Out out = d.out();
  return Action::scalar([=, in = d.in(is_wide ? 2 : 1)](Warp& warp, Mask mask) {
    const auto values = each([](u64 low, u64 high) { return high << 32 | low; }, warp[in],
                             warp[in + (is_wide ? 1 : 0)]);
    for_each_value(mask, values, [&](u64 /*value*/, Mask same) {
      warp.fill(out, same, wants_all && same != mask ? 0 : same);
      warp.set(are_same, same, all_if(same == mask));
    });
  });
}

// As PTX's redux.sync of f32: a NaN is passed over, unless NAN makes it win.
Action reduce_floats(Decoder& d) {
  enum { kMax, kMin, kMaxAbs, kMinAbs };
  const unsigned mode = d.exactly_one_of("MAX MIN MAXABS MINABS");
  const u32 keep = mode >= kMaxAbs ? ~0U >> 1 : ~0U;
  const bool nan_wins = d.has("NAN");
  const Out out = d.out();
  return Action::scalar([=, in = d.in()](Warp& warp, Mask mask) {
    float all = std::bit_cast<float>(kCanonicalNan);
    bool has_nan = false;
    for_each_lane(mask, [&](unsigned lane) {
      const auto one = std::bit_cast<float>(warp[in][lane] & keep);
      has_nan |= one != one;
      all = least_or_most(all, one, mode == kMin || mode == kMinAbs);
    });
    warp.fill(out, mask, nan_wins && has_nan ? kCanonicalNan : canonical(all));
  });
}

Action reduce(Decoder& d) {
  if (d.has("F32")) return reduce_floats(d);
  enum { kAnd, kOr, kXor, kSum, kMin, kMax };
  const unsigned mode = d.one_of("AND OR XOR SUM MIN MAX").value_or(kAnd);
  const u32 bias = d.has("S32") && mode >= kMin ? 1U << 31 : 0;
  const Out out = d.out();
  return Action::scalar([=, in = d.in()](Warp& warp, Mask mask) {
    u32 all = warp[in][first_lane(mask)] ^ bias;
    for_each_lane(mask & (mask - 1), [&](unsigned lane) {
      const u32 one = warp[in][lane] ^ bias;
      all = std::array{all & one, all | one,          all ^ one,
                       all + one, std::min(all, one), std::max(all, one)}[mode];
    });
    warp.fill(out, mask, all ^ bias);
  });
}

// The predicate says which lanes have another value than the one that was taken. With OR it also
// keeps those that it had, so that a loop can serve the lanes that agree in several registers.
Action to_uniform(Decoder& d) {
  d.ignore("BROADCAST");
  const Mask kept = all_if(d.has("OR"));
  const PredicateOut differs = d.optional_predicate_out();
  const Out out = d.out();
  return [=, in = d.in()](Warp& warp, Mask mask) {
    const u32 taken = warp[in][first_lane(mask)];
    if (!differs.is_discarded())
      warp.set(differs, mask,
               (warp.predicates[differs.index] & kept) |
                   where([&](u32 own) { return own != taken; }, warp[in]));
    warp.fill(out, mask, taken);
  };
}

Action elect(Decoder& d) {
  const PredicateOut is_leader = d.predicate_out();
  const Out leader = d.out();
  d.require(d.predicate().is_always(true));
  return Action::scalar([=](Warp& warp, Mask mask) {
    warp.fill(leader, mask, first_lane(mask));
    warp.set(is_leader, mask, mask & -mask);
  });
}

constexpr Meaning kMeanings[] = {
    {"SHFL", shuffle},        {"VOTE VOTEU", vote}, {"MATCH", match},
    {"REDUX CREDUX", reduce}, {"R2UR", to_uniform}, {"ELECT", elect},
};

}  // namespace

Meanings collective_meanings() { return kMeanings; }

}  // namespace unkern::execute
