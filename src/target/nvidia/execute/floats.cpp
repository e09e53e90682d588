// Arithmetic on floats of 32 and 64 bits.

#include "target/nvidia/execute/comparison.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/program.h"
#include "target/nvidia/execute/rounding.h"

namespace unkern::execute {
namespace {

constexpr u32 kSign = 1U << 31;

enum class Sum { kAdd, kMultiply, kFused };

template <Sum kSum, typename Float>
Float sum_of(Float a, Float b, Float c) {
  return kSum == Sum::kAdd ? a + b : kSum == Sum::kMultiply ? a * b : std::fma(a, b, c);
}

template <Sum kSum, typename Float>
std::array<Signed<Float>, 3> take_terms(Decoder& d) {
  const Signed<Float> a = d.signed_in<Float>();
  const Signed<Float> b = d.signed_in<Float>();
  return {a, b, kSum == Sum::kFused ? d.signed_in<Float>() : b};
}

/// What FTZ, FMZ and SAT ask for. With FMZ, zero times anything is zero.
struct Treatment {
  explicit Treatment(Decoder& d)
      : zero_wins(d.has("FMZ")), flushes(zero_wins || d.has("FTZ")), saturates(d.has("SAT")) {}

  float in(float value) const { return flushes ? flushed(value) : value; }
  u32 out(float value) const { return canonical(saturates ? saturated(in(value)) : in(value)); }

  bool zero_wins;
  bool flushes;
  bool saturates;
};

template <Sum kSum>
Action single_sum(Out out, std::array<Signed<float>, 3> in, Treatment treatment, double scale) {
  if (treatment.flushes || treatment.saturates || scale != 1) {
    return [=](Warp& warp, Mask mask) {
      warp.set(out, mask,
               each(
                   [&](float a, float b, float c) {
                     a = treatment.in(a), b = treatment.in(b);
                     const bool is_zero = treatment.zero_wins && (a == 0 || b == 0);
                     a = is_zero ? 0 : a, b = is_zero ? 0 : b;
                     if constexpr (kSum == Sum::kMultiply)
                       return treatment.out(static_cast<float>(scale * a * b));
                     return treatment.out(sum_of<kSum>(a, b, treatment.in(c)));
                   },
                   warp[in[0]], warp[in[1]], warp[in[2]]));
    };
  }
  const auto from = [&](auto a, auto b, auto c) -> Action {
    return [=](Warp& warp, Mask mask) {
      warp.set(out, mask,
               each([](float x, float y, float z) { return canonical(sum_of<kSum>(x, y, z)); },
                    warp[a], warp[b], warp[c]));
    };
  };
  if (std::ranges::all_of(in, &Signed<float>::is_plain))
    return from(in[0].source, in[1].source, in[2].source);
  return from(in[0], in[1], in[2]);
}

template <Sum kSum>
Action single_arithmetic(Decoder& d) {
  const Treatment treatment(d);
  const Rounding rounding = take_rounding(d);
  const int scale = kSum == Sum::kMultiply ? d.one_of("D8 D4 D2 M1 M2 M4 M8").value_or(3) - 3 : 0;
  const Out out = d.out();
  return rounded(d, rounding,
                 single_sum<kSum>(out, take_terms<kSum, float>(d), treatment, power_of_two(scale)));
}

// Each source is a pair of registers, in either order, or one value for both.
template <Sum kSum>
Action paired_arithmetic(Decoder& d) {
  const Treatment treatment(d);
  const Rounding rounding = take_rounding(d);
  const Out out = d.out(2);
  std::array<std::array<Signed<float>, 3>, 2> in{};
  for (unsigned i = 0; i < (kSum == Sum::kFused ? 3 : 2); ++i) {
    const bool is_pair = !d.next_is_number() && d.suffix_of("F32 F32x2") == 1;
    const unsigned first = is_pair ? d.suffix_of("HI_LO LO_HI").value_or(0) : 0;
    in[0][i] = in[1][i] = d.signed_in<float>();
    if (!is_pair || in[0][i].source.is_constant) continue;
    d.program.use_rows(in[0][i].source.row, 2);
    ++in[1 - first][i].source.row;
  }
  const auto* both = d.keep(std::array{single_sum<kSum>(Out{kDiscardRows + 2}, in[0], treatment, 1),
                                       single_sum<kSum>(out + 1, in[1], treatment, 1)});
  return rounded(d, rounding, Action::scalar([=](Warp& warp, Mask mask) {
                   for (const Action& one : *both) one(warp, mask);
                   warp.set(out, mask, warp.rows[kDiscardRows + 2]);
                 }));
}

// A NaN comes from the first source that is one, as it stands in its register, and is made quiet.
template <Sum kSum>
Action double_arithmetic(Decoder& d) {
  const Rounding rounding = take_rounding(d);
  const Out out = d.out(2);
  return rounded(d, rounding, [=, in = take_terms<kSum, double>(d)](Warp& warp, Mask mask) {
    Lanes<double> results = each([](double a, double b, double c) { return sum_of<kSum>(a, b, c); },
                                 warp[in[0]], warp[in[1]], warp[in[2]]);
    for_each_lane(mask & where([](double one) { return one != one; }, results), [&](unsigned lane) {
      u64 bits = u64{0xfff8} << 48;
      for (const unsigned i : {0, 2, 1}) {
        if (const double own = warp[in[i].source][lane]; own != own)
          bits = std::bit_cast<u64>(own) | u64{1} << 51;
      }
      results[lane] = std::bit_cast<double>(bits);
    });
    warp.set(out, mask, results);
  });
}

// XORSIGN takes the signs as they stand in the registers.
Action single_extreme(Decoder& d) {
  const Treatment treatment(d);
  const bool nan_wins = d.has("NAN");
  const u32 joined_sign = d.has("XORSIGN") ? kSign : 0;
  const Out out = d.out();
  const auto in = d.mnemonic().ends_with('3') ? take_terms<Sum::kFused, float>(d)
                                              : take_terms<Sum::kAdd, float>(d);
  return [=, wants_least = d.predicate()](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each(
                 [&](float a, float b, float c, u32 is_least, float raw_a, float raw_b) {
                   const float own =
                       least_or_most(least_or_most(treatment.in(a), treatment.in(b), is_least != 0),
                                     treatment.in(c), is_least != 0);
                   const bool is_nan = (own != own) | (nan_wins & ((a != a) | (b != b) | (c != c)));
                   return is_nan ? kCanonicalNan
                                 : blend(joined_sign,
                                         std::bit_cast<u32>(raw_a) ^ std::bit_cast<u32>(raw_b),
                                         std::bit_cast<u32>(own));
                 },
                 warp[in[0]], warp[in[1]], warp[in[2]], Flags{warp[wants_least]},
                 warp[in[0].source], warp[in[1].source]));
  };
}

Action single_select(Decoder& d) {
  const Treatment treatment(d);
  const Out out = d.out();
  const auto in = take_terms<Sum::kAdd, float>(d);
  return [=, condition = d.predicate()](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each([&](u32 flag, float a, float b) { return treatment.in(flag != 0 ? a : b); },
                  Flags{warp[condition]}, warp[in[0]], warp[in[1]]));
  };
}

Action single_compare(Decoder& d) {
  const Treatment treatment(d);
  const bool gives_number = d.has("BF");
  const Comparison comparison(d);
  const Out out = gives_number ? d.out() : Out();
  const auto outs = gives_number ? std::array<PredicateOut, 2>()
                                 : std::array{d.predicate_out(), d.predicate_out()};
  const auto in = take_terms<Sum::kAdd, float>(d);
  return [=, other = d.predicate()](Warp& warp, Mask mask) {
    const auto treated = [&](unsigned i) {
      return each([&](float one) { return treatment.in(one); }, warp[in[i]]);
    };
    const Mask result = comparison(treated(0), treated(1));
    if (!gives_number) return comparison.set(warp, mask, outs, result, other);
    warp.set(out, mask,
             each([](u32 flag) { return flag & std::bit_cast<u32>(1.0F); },
                  Flags{comparison.joined(result, warp[other])}));
  };
}

// MIN and MAX say whether the first is the one to take, and then whether both are NaNs.
Action double_compare(Decoder& d) {
  const auto extreme = d.one_of("MAX MIN");
  const Comparison comparison(d, !extreme);
  const std::array outs = {d.predicate_out(), d.predicate_out()};
  const auto in = take_terms<Sum::kAdd, double>(d);
  const Predicate other = d.predicate();
  if (!extreme)
    return [=](Warp& warp, Mask mask) {
      comparison.set(warp, mask, outs, comparison(warp[in[0]], warp[in[1]]), other);
    };
  return Action::scalar([=, wants_least = *extreme == 1](Warp& warp, Mask mask) {
    const Mask takes_first = where(
        [&](double a, double b) {
          return a == a && (b != b || (a < b || (a == b && std::signbit(a) >= std::signbit(b))) ==
                                          wants_least);
        },
        warp[in[0]], warp[in[1]]);
    const Mask result = comparison.joined(takes_first, warp[other]);
    warp.set(outs[1], mask,
             where([](double a, double b) { return a != a && b != b; }, warp[in[0]], warp[in[1]]));
    warp.set(outs[0], mask, result);
  });
}

// Whether a division needs the slow way, by its exponents.
Action check_division(Decoder& d) {
  const PredicateOut out = d.predicate_out();
  return [=, in = take_terms<Sum::kAdd, float>(d)](Warp& warp, Mask mask) {
    warp.set(out, mask,
             where(
                 [](float dividend, float divisor) {
                   const s32 a = std::bit_cast<s32>(dividend) >> 23 & 255;
                   const s32 b = std::bit_cast<s32>(divisor) >> 23 & 255;
                   return (a <= 24) | (a == 255) | (b <= 1) | (b >= 252) | (a - b >= 127) |
                          (b - a >= 125);
                 },
                 warp[in[0]], warp[in[1]]));
  };
}

constexpr Meaning kMeanings[] = {
    {"FADD", single_arithmetic<Sum::kAdd>},
    {"FMUL", single_arithmetic<Sum::kMultiply>},
    {"FFMA", single_arithmetic<Sum::kFused>},
    {"FADD2", paired_arithmetic<Sum::kAdd>},
    {"FMUL2", paired_arithmetic<Sum::kMultiply>},
    {"FFMA2", paired_arithmetic<Sum::kFused>},
    {"DADD", double_arithmetic<Sum::kAdd>},
    {"DMUL", double_arithmetic<Sum::kMultiply>},
    {"DFMA", double_arithmetic<Sum::kFused>},
    {"FMNMX FMNMX3", single_extreme},
    {"FSEL", single_select},
    {"FSET FSETP", single_compare},
    {"DSETP", double_compare},
    {"FCHK", check_division},
};

}  // namespace

Meanings float_meanings() { return kMeanings; }

}  // namespace unkern::execute
