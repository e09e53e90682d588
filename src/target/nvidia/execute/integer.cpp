// Integer arithmetic. A negated addend is its complement plus one, so that minus zero carries.

#include "target/nvidia/execute/comparison.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

constexpr u32 kSign = 1U << 31;

Row carries_in(const Warp& warp, u32 ones, Predicate first, Predicate second = {kTrue, true}) {
  return each([&](u32 a, u32 b) { return ones - a - b; }, Flags{warp[first]}, Flags{warp[second]});
}

Predicate carry_if(Decoder& d, bool has_one) {
  return has_one ? d.predicate() : Predicate{kTrue, true};
}

// One predicate says that the sum has carried, and the other that it has twice.
template <typename T>
Action add_as(Decoder& d) {
  constexpr unsigned kRows = sizeof(T) / 4;
  const bool has_three = d.mnemonic().ends_with('3');
  const bool extends = d.has("X");
  const Out out = d.out(kRows);
  const PredicateOut once = d.optional_predicate_out();
  const PredicateOut twice = d.optional_predicate_out();
  u32 ones = 0;
  const Signed<T> a = d.addend<T>(ones);
  const Signed<T> b = d.addend<T>(ones);
  const Signed<T> c =
      has_three ? d.addend<T>(ones) : Signed<T>{{d.constant(std::array<u32, 2>{}).row, true}};
  const Predicate first = carry_if(d, extends);
  const Predicate second = carry_if(d, extends && has_three);
  if (!extends && once.is_discarded() && twice.is_discarded()) {
    return [=](Warp& warp, Mask mask) {
      warp.set(
          out, mask,
          each([&](T x, T y, T z) -> T { return x + y + z + ones; }, warp[a], warp[b], warp[c]));
    };
  }
  return [=](Warp& warp, Mask mask) {
    const auto two = each(std::plus<T>(), warp[a], warp[b]);
    const auto three = each(std::plus<T>(), two, warp[c]);
    const auto sum = each(std::plus<T>(), three, carries_in(warp, ones, first, second));
    if (!once.is_discarded() || !twice.is_discarded()) {
      const Row carries =
          each([](T x, T xy, T xyz, T all) -> u32 { return (xy < x) + (xyz < xy) + (all < xyz); },
               warp[a], two, three, sum);
      if (!twice.is_discarded())
        warp.set(twice, mask, where([](u32 count) { return count > 1; }, carries));
      warp.set(once, mask, where([](u32 count) { return count != 0; }, carries));
    }
    warp.set(out, mask, sum);
  };
}

Action add(Decoder& d) { return d.has("64") ? add_as<u64>(d) : add_as<u32>(d); }

template <bool kIsSigned>
Action multiply_wide(Decoder& d, bool keeps_low, bool extends) {
  const Out out = d.out(keeps_low ? 2 : 1);
  const PredicateOut carry = d.optional_predicate_out();
  const In<> a = d.in();
  const In<> b = d.in();
  u32 ones = 0;
  d.require(!d.next_is_number());
  const Signed<u64> c = d.addend<u64>(ones);
  const Predicate first = carry_if(d, extends);
  const bool is_plain = keeps_low && !extends && ones == 0 && carry.is_discarded();
  return [=](Warp& warp, Mask mask) {
    const auto product = each(
        [](u32 x, u32 y) -> u64 {
          return kIsSigned ? s64{static_cast<s32>(x)} * static_cast<s32>(y) : u64{x} * y;
        },
        warp[a], warp[b]);
    const auto partial = each(std::plus<u64>(), product, warp[c]);
    if (is_plain) return warp.set(out, mask, partial);
    const auto sum = each(std::plus<u64>(), partial, carries_in(warp, ones, first));
    if (!carry.is_discarded())
      warp.set(carry, mask,
               where([](u64 x, u64 xy, u64 all) { return (xy < x) | (all < xy); }, product, partial,
                     sum));
    if (keeps_low) return warp.set(out, mask, sum);
    warp.set(out, mask, each([](u64 one) { return static_cast<u32>(one >> 32); }, sum));
  };
}

// MOV, SHL and IADD only say what the compiler has used it for.
Action multiply(Decoder& d) {
  d.ignore("MOV SHL IADD");
  const bool is_unsigned = d.has("U32");
  const bool extends = d.has("X");
  if (const auto form = d.one_of("HI WIDE"))
    return (is_unsigned ? multiply_wide<false> : multiply_wide<true>)(d, *form == 1, extends);
  const Out out = d.out();
  const In<> a = d.in();
  const In<> b = d.in();
  u32 ones = 0;
  const Signed<u32> c = d.addend<u32>(ones);
  if (!extends) {
    return [=](Warp& warp, Mask mask) {
      warp.set(
          out, mask,
          each([&](u32 x, u32 y, u32 z) { return x * y + z + ones; }, warp[a], warp[b], warp[c]));
    };
  }
  return [=, carry = d.predicate()](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each([](u32 x, u32 y, u32 z, u32 more) { return x * y + z + more; }, warp[a], warp[b],
                  warp[c], carries_in(warp, ones, carry)));
  };
}

// The sign of the first operand applies to it once it is shifted.
Action shift_and_add(Decoder& d) {
  const bool is_high = d.has("HI");
  const bool extends = d.has("X");
  const bool fills_with_sign = d.has("SX32");
  const Out out = d.out();
  const PredicateOut carry = d.optional_predicate_out();
  u32 ones = 0;
  const Signed<u32> low = d.addend<u32>(ones);
  const Signed<u32> b = d.addend<u32>(ones);
  const In<> high = is_high && !fills_with_sign ? d.in() : low.source;
  const unsigned shift = d.number() & 31;
  const Predicate first = carry_if(d, extends);
  const u32 from_low = all_if(is_high);
  const unsigned spread = fills_with_sign ? 31 : 0;
  return [=](Warp& warp, Mask mask) {
    const Row shifted = each(
        [&](u32 x, u32 y) {
          return (static_cast<u32>(static_cast<s32>(y) >> spread) << shift |
                  (x >> 1 >> (31 - shift) & from_low)) ^
                 low.flip;
        },
        warp[low.source], warp[high]);
    const Row partial = each(std::plus<u32>(), shifted, warp[b]);
    const Row sum = extends ? each(std::plus<u32>(), partial, carries_in(warp, ones, first))
                            : each(std::plus<u32>(), partial, Same<u32>{ones});
    if (!carry.is_discarded())
      warp.set(carry, mask,
               where([](u32 x, u32 xy, u32 all) { return (xy < x) | (all < xy); }, shifted, partial,
                     sum));
    warp.set(out, mask, sum);
  };
}

// With EX it compares upper halves, and the last predicate has the outcome for the lower.
template <typename T>
Action compare_as(Decoder& d) {
  const bool extends = d.has("EX");
  const Comparison comparison(d);
  const std::array outs = {d.predicate_out(), d.predicate_out()};
  const In<T> a = d.in<T>();
  const In<T> b = d.in<T>();
  const Predicate other = d.predicate();
  const Predicate lower = carry_if(d, extends);
  return [=, defers = extends && !comparison.is_constant()](Warp& warp, Mask mask) {
    Mask result = comparison(warp[a], warp[b]);
    if (defers) result = blend(where(std::equal_to(), warp[a], warp[b]), warp[lower], result);
    comparison.set(warp, mask, outs, result, other);
  };
}

Action compare(Decoder& d) {
  constexpr std::array kByType = {compare_as<s32>, compare_as<u32>, compare_as<s64>,
                                  compare_as<u64>};
  return kByType[d.one_of("S32 U32 S64 U64").value_or(0)](d);
}

void skip_idle_predicates(Decoder& d) {
  while (d.next_is(OperandKind::kPredicate)) d.require(d.predicate_out().is_discarded());
}

/// Applies a meaning to each element of type T in a register.
template <typename T, typename Meaning, typename... Words>
u32 by_element(const Meaning& meaning, Words... words) {
  u32 result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T))
    result |= u32{static_cast<std::make_unsigned_t<T>>(meaning(static_cast<T>(words >> shift)...))}
              << shift;
  return result;
}

// A true predicate asks for the least. Before that, VIADDMNMX adds its first two operands. With
// pairs, a predicate for each half, the lower first, says that the first operand's was taken.
template <typename T>
Action extreme_as(Decoder& d) {
  const bool adds = d.mnemonic().ends_with("ADDMNMX");
  const bool has_three = adds || d.mnemonic().ends_with('3');
  const bool rectifies = d.has("RELU");
  const T floor = rectifies ? 0 : std::numeric_limits<T>::min();
  skip_idle_predicates(d);
  const Out out = d.out();
  const std::array took_first = {d.optional_predicate_out(), d.optional_predicate_out()};
  const bool tells = !std::ranges::all_of(took_first, &PredicateOut::is_discarded);
  d.require(!tells || (sizeof(T) == 2 && !has_three && !rectifies));
  const In<> a = d.in();
  u32 ones = 0;
  const Signed<u32> b = adds ? d.addend<u32>(ones) : Signed<u32>{d.in()};
  const In<> c = has_three ? d.in() : b.source;
  const Predicate wants_least = d.predicate();
  d.require(d.optional_predicate(false).is_always(false));
  return [=](Warp& warp, Mask mask) {
    const auto element = [&](T x, T y, T z, T is_least) {
      const T sum = static_cast<T>(static_cast<u32>(x) + static_cast<u32>(y) + ones);
      const T least = std::min(adds ? sum : std::min(x, y), z);
      const T most = std::max(adds ? sum : std::max(x, y), z);
      return std::max(is_least != 0 ? least : most, floor);
    };
    const Row result = each([&](auto... words) { return by_element<T>(element, words...); },
                            warp[a], warp[b], warp[c], Flags{warp[wants_least]});
    for (unsigned half = 0; half < 2 && tells; ++half) {
      warp.set(took_first[half], mask,
               where([&](u32 x, u32 y) { return ((x ^ y) >> 16 * half & 0xffff) == 0; }, result,
                     warp[a]));
    }
    warp.set(out, mask, result);
  };
}

Action wide_extreme(Decoder& d, u64 bias) {
  skip_idle_predicates(d);
  const Out out = d.out(2);
  const In<u64> a = d.in<u64>();
  const In<u64> b = d.in<u64>();
  const Predicate wants_least = d.predicate();
  d.require(d.optional_predicate(false).is_always(false));
  return [=](Warp& warp, Mask mask) {
    warp.set(
        out, mask,
        each([&](u64 x, u64 y,
                 u32 is_least) { return ((x ^ bias) < (y ^ bias)) == (is_least != 0) ? x : y; },
             warp[a], warp[b], Flags{warp[wants_least]}));
  };
}

Action extreme(Decoder& d) {
  if (const auto type = d.one_of("U64 S64")) return wide_extreme(d, u64{*type} << 63);
  constexpr std::array kByType = {extreme_as<s32>, extreme_as<u32>, extreme_as<s16>,
                                  extreme_as<u16>, extreme_as<s8>,  extreme_as<u8>};
  return kByType[d.one_of("S32 U32 S16x2 U16x2 S8x4 U8x4").value_or(0)](d);
}

Action add_elements(Decoder& d) {
  const bool has_pairs = d.has("16x2");
  const bool has_bytes = d.has("U8x4");
  const bool saturates = d.has("ISAT");
  d.require(!saturates || d.has("S32"));
  if (!has_pairs && !has_bytes && !saturates) return add_as<u32>(d);
  const Out out = d.out();
  u32 ones = 0;
  const Signed<u32> a = d.addend<u32>(ones);
  const Signed<u32> b = d.addend<u32>(ones);
  return [=](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each(
                 [&](u32 x, u32 y) -> u32 {
                   const auto sum = [&](u32 p, u32 q) { return p + q + ones; };
                   if (has_pairs) return by_element<u16>(sum, x, y);
                   if (has_bytes) return by_element<u8>(sum, x, y);
                   return std::clamp<s64>(s64{static_cast<s32>(x)} + static_cast<s32>(y) + ones,
                                          INT32_MIN, INT32_MAX);
                 },
                 warp[a], warp[b]));
  };
}

Action absolute(Decoder& d) {
  const Out out = d.out();
  return [=, a = d.in()](Warp& warp, Mask mask) {
    warp.set(out, mask, each([](u32 x) { return x < kSign ? x : -x; }, warp[a]));
  };
}

/// One of the bytes or halves of a word.
struct Element {
  unsigned bits;
  bool is_signed;

  s32 operator()(u32 word, unsigned index) const {
    const u32 raised = word << (32 - bits * (index + 1));
    return is_signed ? static_cast<s32>(raised) >> (32 - bits)
                     : static_cast<s32>(raised >> (32 - bits));
  }
};

Action dot_product(Decoder& d) {
  const unsigned count = d.exactly_one_of("4A 2A") == 0 ? 4 : 2;
  const unsigned first = count == 2 ? 2 * d.exactly_one_of("LO HI") : 0;
  const Element left{32 / count, d.exactly_one_of(count == 4 ? "U8 S8" : "U16 S16") == 1};
  const Element right{8, d.exactly_one_of("U8 S8") == 1};
  const Out out = d.out();
  return [=, in = std::array{d.in(), d.in(), d.in()}](Warp& warp, Mask mask) {
    Row sums = *warp[in[2]].rows;
    for (unsigned i = 0; i < count; ++i)
      sums = each([&](u32 x, u32 y, u32 sum) { return sum + left(x, i) * right(y, first + i); },
                  warp[in[0]], warp[in[1]], sums);
    warp.set(out, mask, sums);
  };
}

Action absolute_difference(Decoder& d) {
  const bool has_bytes = d.mnemonic().ends_with('4');
  d.require(!has_bytes || d.has("U8"));
  const bool accumulates = !has_bytes || d.has("ACC");
  const u32 bias = has_bytes || d.has("U32") ? 0 : kSign;
  const Out out = d.out();
  return Action::scalar([=, in = std::array{d.in(), d.in(), d.in()}](Warp& warp, Mask mask) {
    const auto distance = [&](u32 x, u32 y) { return (x ^ bias) > (y ^ bias) ? x - y : y - x; };
    warp.set(out, mask,
             each(
                 [&](u32 x, u32 y, u32 z) {
                   if (!has_bytes) return distance(x, y) + z;
                   const u32 all = by_element<u8>(distance, x, y);
                   return accumulates
                              ? z + (all & 255) + (all >> 8 & 255) + (all >> 16 & 255) + (all >> 24)
                              : all;
                 },
                 warp[in[0]], warp[in[1]], warp[in[2]]));
  });
}

constexpr Meaning kMeanings[] = {
    {"IADD IADD3", add},    {"VIADD", add_elements}, {"IMAD", multiply},
    {"LEA", shift_and_add}, {"ISETP", compare},      {"IMNMX VIMNMX VIMNMX3 VIADDMNMX", extreme},
    {"IABS", absolute},     {"IDP", dot_product},    {"VABSDIFF VABSDIFF4", absolute_difference},
};

}  // namespace

Meanings integer_meanings() { return kMeanings; }

}  // namespace unkern::execute
