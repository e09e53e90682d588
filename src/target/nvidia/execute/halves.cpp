// Arithmetic on pairs of 16-bit floats.

#include "target/nvidia/execute/comparison.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/program.h"
#include "target/nvidia/execute/rounding.h"

namespace unkern::execute {
namespace {

constexpr u32 kNan = 0x7fff;

/// A source, and where in it each half of the result finds its value.
struct Halves {
  explicit Halves(Decoder& d) {
    const unsigned order =
        d.next_is_number() ? 0 : d.suffix_of("H1_H0 H0_H0 H1_H1 H0_NH1 F32").value_or(0);
    shifts = {static_cast<u8>(order == 2 ? 16 : 0), static_cast<u8>(order == 1 ? 0 : 16)};
    word = d.halves();
    if (order == 3) word.flip ^= 1U << 31;
    is_float = order == 4;
    d.require(!is_float || word.is_plain());
  }

  Signed<u32> word;
  bool is_float = false;  // one value for both halves
  std::array<u8, 2> shifts{};
};

class HalfUnit {
 public:
  explicit HalfUnit(Decoder& d)
      : format(d.has("BF16_V2") ? kBfloat : kHalf), zero_wins(d.has("FMZ")) {
    d.ignore("MMA");
    least_ = zero_wins || d.has("FTZ") ? power_of_two(format.least_exponent()) : 0;
  }

  Lanes<double> read(const Warp& warp, const Halves& in, unsigned half) const {
    if (in.is_float) return read_float(warp, in);
    const unsigned shift = in.shifts[half];
    return each([&](u32 word) { return flushed(decode_float(format, word >> shift)); },
                warp[in.word]);
  }
  u32 write(double value) const {
    const u32 bits = encode_float(format, value, Rounding::kNearest, false);
    return least_ != 0 && (bits & kNan) >> format.fraction_bits == 0 ? bits & ~kNan : bits;
  }

  Format format;
  bool zero_wins;

 private:
  // The float is cut off: on sm_75, the compiler makes this of `cvt.rz.f16.f32`.
  [[gnu::noinline]] Lanes<double> read_float(const Warp& warp, const Halves& in) const {
    return each(
        [&](u32 word) {
          const u32 half =
              encode_float(format, std::bit_cast<float>(word), Rounding::kTowardZero, false);
          return flushed(decode_float(format, half));
        },
        warp[in.word]);
  }

  double flushed(double value) const {
    return std::abs(value) < least_ ? std::copysign(0.0, value) : value;
  }

  double least_;
};

/// `compute` gives the row of one half, in its low bits.
template <typename Compute>
Row both_halves(const Compute& compute) {
  Row result{};
#pragma GCC unroll 1
  for (unsigned half = 0; half < 2; ++half)
    result = each([&](u32 old, u32 own) { return old | own << 16 * half; }, result, compute(half));
  return result;
}

Halves constant_halves(Decoder& d, Halves like, u32 bits) {
  like.word = {d.constant(std::array{bits * 0x10001})};
  like.is_float = false;
  return like;
}

// HADD2.F32 widens: it adds the lower halves as floats.
Action widening_add(Decoder& d, HalfUnit unit) {
  const bool saturates = d.has("SAT");
  const Out out = d.out();
  return [=, in = std::array{Halves(d), Halves(d)}](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each(
                 [&](double a, double b) {
                   const float sum = static_cast<float>(a) + static_cast<float>(b);
                   return canonical(saturates ? saturated(sum) : sum);
                 },
                 unit.read(warp, in[0], 0), unit.read(warp, in[1], 0)));
  };
}

// A sum is a product with one, and a product has minus zero added.
Action arithmetic(Decoder& d) {
  const HalfUnit unit(d);
  const std::string_view name = d.mnemonic().substr(0, 5);
  if (name == "HADD2" && d.has("F32")) return widening_add(d, unit);
  const bool saturates = d.has("SAT");
  const bool may_rectify = d.has("RELU");
  const Out out = d.out();
  const bool is_move = name == "HFMA2" && d.peek().text == "-RZ" && d.peek_after(1).text == "RZ" &&
                       !saturates && !may_rectify;
  const Halves a(d);
  const Halves b = name == "HADD2" ? constant_halves(d, a, unit.write(1)) : Halves(d);
  const bool has_number = d.next_is_number();
  const Halves c = name == "HMUL2" ? constant_halves(d, a, unit.write(-0.0)) : Halves(d);
  const Predicate rectifies = may_rectify ? d.optional_predicate(true) : Predicate{kTrue, true};

  // The compiler loads constants this way.
  const u32 given = has_number ? d.program.constants[c.word.source.row][0] : 0;
  const auto stays = [&](u32 half) { return unit.write(decode_float(unit.format, half)) == half; };
  if (is_move && has_number && !unit.zero_wins && stays(given >> 16) && stays(given & 0xffff))
    return [=](Warp& warp, Mask mask) { warp.fill(out, mask, given); };

  return [=](Warp& warp, Mask mask) {
    warp.set(out, mask, both_halves([&](unsigned half) {
               return each(
                   [&](double x, double y, double z, u32 is_rectified) {
                     const double sum =
                         add_to_odd(unit.zero_wins && (x == 0 || y == 0) ? 0 : x * y, z);
                     const u32 bits = unit.write(saturates ? saturated(sum) : sum);
                     return is_rectified != 0 && bits > kNan ? 0 : bits;
                   },
                   unit.read(warp, a, half), unit.read(warp, b, half), unit.read(warp, c, half),
                   Flags{warp[rectifies]});
             }));
  };
}

Action extreme(Decoder& d) {
  const HalfUnit unit(d);
  const bool nan_wins = d.has("NAN");
  const u32 joined_sign = d.has("XORSIGN") ? 0x8000 : 0;
  const Out out = d.out();
  const Halves a(d);
  const Halves b(d);
  const Halves c = d.mnemonic() == "VHMNMX" ? Halves(d) : b;
  return Action::scalar([=, wants_least = d.predicate()](Warp& warp, Mask mask) {
    warp.set(out, mask, both_halves([&](unsigned half) {
               return each(
                   [&](double x, double y, double z, u32 is_least, u32 raw_x, u32 raw_y) {
                     const double own =
                         least_or_most(least_or_most(x, y, is_least != 0), z, is_least != 0);
                     if (own != own || (nan_wins && (x != x || y != y || z != z))) return kNan;
                     return blend(joined_sign, raw_x >> a.shifts[half] ^ raw_y >> b.shifts[half],
                                  unit.write(own));
                   },
                   unit.read(warp, a, half), unit.read(warp, b, half), unit.read(warp, c, half),
                   Flags{warp[wants_least]}, warp[a.word.source], warp[b.word.source]);
             }));
  });
}

// HSETP2 has a predicate for each half, unless H_AND joins them.
Action compare(Decoder& d) {
  const HalfUnit unit(d);
  const bool has_predicates = d.mnemonic() == "HSETP2";
  const bool joins = has_predicates && d.has("H_AND");
  const u32 truth = d.has("BF") ? unit.write(1) : 0xffff;
  const Comparison comparison(d);
  const Out out = has_predicates ? Out() : d.out();
  const auto outs = has_predicates ? std::array{d.predicate_out(), d.predicate_out()}
                                   : std::array<PredicateOut, 2>();
  const std::array in = {Halves(d), Halves(d)};
  return Action::scalar([=, other = d.predicate()](Warp& warp, Mask mask) {
    std::array<Mask, 2> results{};
    for (unsigned half = 0; half < 2; ++half)
      results[half] = comparison(unit.read(warp, in[0], half), unit.read(warp, in[1], half));
    if (joins) return comparison.set(warp, mask, outs, results[0] & results[1], other);
    for (Mask& result : results) result = comparison.joined(result, warp[other]);
    warp.set(outs[1], mask, results[1]);
    warp.set(outs[0], mask, results[0]);
    warp.set(out, mask, both_halves([&](unsigned half) {
               return each(std::bit_and(), Flags{results[half]}, Same<u32>{truth});
             }));
  });
}

// The factors, or the first term, are halves, and the rest is in floats.
Action mixed(Decoder& d) {
  const Format format = d.has("BF16") ? kBfloat : kHalf;
  const bool saturates = d.has("SAT");
  const Rounding rounding = take_rounding(d);
  const Out out = d.out();
  const auto take_half = [&] {
    const unsigned shift = 16 * d.suffix_of("H0 H1").value_or(0);
    return std::pair(d.halves(), shift);
  };
  const auto [a, a_shift] = take_half();
  const u32 one = encode_float(format, 1, Rounding::kNearest, false);
  const auto [b, b_shift] = d.mnemonic().ends_with("FMA")
                                ? take_half()
                                : std::pair(Signed<u32>{d.constant(std::array{one})}, 0U);
  return rounded(d, rounding,
                 [=, a = a, b = b, shifts = std::array{a_shift, b_shift}, c = d.signed_in<float>()](
                     Warp& warp, Mask mask) {
                   warp.set(out, mask,
                            each(
                                [&](u32 x, u32 y, float z) {
                                  const float sum = std::fma(
                                      static_cast<float>(decode_float(format, x >> shifts[0])),
                                      static_cast<float>(decode_float(format, y >> shifts[1])), z);
                                  return canonical(saturates ? saturated(sum) : sum);
                                },
                                warp[a], warp[b], warp[c]));
                 });
}

constexpr Meaning kMeanings[] = {
    {"HADD2 HMUL2 HFMA2 HADD2_32I HMUL2_32I HFMA2_32I", arithmetic},
    {"HMNMX2 VHMNMX", extreme},
    {"HSET2 HSETP2", compare},
    {"FHADD FHFMA", mixed},
};

}  // namespace

Meanings half_meanings() { return kMeanings; }

}  // namespace unkern::execute
