// Between floats and integers of every size, and into and out of packed ones.

#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/rounding.h"
#include "target/nvidia/execute/warp.h"

namespace unkern::execute {
namespace {

constexpr std::string_view kFloatNames = "F32 F64 F16 BF16";
enum FloatType : unsigned { kF32, kF64, kF16, kBf16 };
constexpr Format kFormats[] = {kSingle, {}, kHalf, kBfloat};
constexpr u64 kQuiet = u64{1} << 51;

struct IntegerType {
  explicit IntegerType(std::optional<unsigned> place)
      : bits(8U << place.value_or(5) / 2), is_signed(place.value_or(5) % 2 == 1) {}
  static constexpr std::string_view kNames = "U8 S8 U16 S16 U32 S32 U64 S64";

  unsigned rows() const { return bits == 64 ? 2 : 1; }
  u64 most() const { return ~u64{0} >> (64 - bits + (is_signed ? 1 : 0)); }
  s64 least() const { return is_signed ? static_cast<s64>(~most()) : 0; }

  unsigned bits;
  bool is_signed;
};

void set_rows(Warp& warp, Out out, Mask mask, const Lanes<u64>& values, unsigned rows) {
  if (rows == 2) return warp.set(out, mask, values);
  warp.set(out, mask, each([](u64 one) { return static_cast<u32>(one); }, values));
}

/// A float of any type, as a double. A NaN keeps its own sign and payload.
class FloatSource {
 public:
  FloatSource(Decoder& d, unsigned type, bool flushes) : type_(type), flushes_(flushes) {
    if (type == kF64) {
      const Signed<double> in = d.signed_in<double>();
      word_ = {{in.source.row, in.source.is_constant}, in.keep, in.flip};
    } else if (type == kF32) {
      const Signed<float> in = d.signed_in<float>();
      word_ = {{in.source.row, in.source.is_constant}, in.keep, in.flip};
    } else {
      d.require(!d.next_is_number());
      shift_ = 16 * d.suffix_of("H0 H1").value_or(0);
      word_ = d.halves();
    }
  }

  Lanes<double> read(const Warp& warp) const {
    const auto [rows, keep, flip] = warp[word_];
    const auto unless_nan = [](double own, double raw) { return raw != raw ? raw : own; };
    if (type_ == kF64)
      return each(unless_nan, SignedView<double>{rows, keep, flip}, View<double>{rows});
    if (type_ == kF32)
      return each(
          [&](float own, float raw) { return unless_nan(flushes_ ? flushed(own) : own, raw); },
          SignedView<float>{rows, keep, flip}, View<float>{rows});
    const Format format = kFormats[type_];
    return each(
        [&](u32 own, u32 raw) {
          const u64 bits = raw >> shift_ & 0xffff;
          const double value = decode_float(format, own >> shift_);
          return value == value ? value
                                : std::bit_cast<double>(bits >> 15 << 63 | u64{0x7ff} << 52 |
                                                        bits << (64 - format.fraction_bits) >> 12);
        },
        warp[word_], warp[word_.source]);
  }

 private:
  Signed<u32> word_;
  unsigned type_;
  unsigned shift_ = 0;
  bool flushes_;
};

/// With a double on either side, a NaN keeps what fits of its payload.
struct FloatResult {
  void write(Warp& warp, Mask mask, const Lanes<double>& values) const {
    if (type == kF64) {
      return warp.set(
          out, mask,
          each([](double one) { return std::bit_cast<u64>(one) | (one != one ? kQuiet : 0); },
               values));
    }
    const Format format = kFormats[type];
    warp.set(out, mask,
             each(
                 [&](double one) {
                   const u64 raw = std::bit_cast<u64>(one) | kQuiet;
                   const u32 bits = encode_float(format, one, rounding, false);
                   const u32 nan = (raw >> 63 != 0 ? format.sign() : 0) |
                                   (raw >> (52 - format.fraction_bits) & (format.sign() - 1));
                   return keeps_payload && one != one                           ? nan
                          : flushes && type == kF32 && (bits & 0x7f800000) == 0 ? bits & 1U << 31
                                                                                : bits;
                 },
                 values));
  }

  Out out;
  unsigned type;
  Rounding rounding;
  bool keeps_payload = false;
  bool flushes = false;
};

Rounding take_integer_rounding(Decoder& d) {
  return static_cast<Rounding>(d.one_of("ROUND FLOOR CEIL TRUNC").value_or(0));
}

Action float_to_float(Decoder& d) {
  const bool flushes = d.has("FTZ");
  const unsigned to = d.exactly_one_of(kFloatNames);
  const unsigned from = d.exactly_one_of(kFloatNames);
  const FloatResult result{d.out(to == kF64 ? 2 : 1), to, take_rounding(d), from == kF64, flushes};
  return [=, in = FloatSource(d, from, flushes)](Warp& warp, Mask mask) {
    result.write(warp, mask, in.read(warp));
  };
}

Action round_float(Decoder& d) {
  const bool flushes = d.has("FTZ");
  const unsigned type = d.one_of(kFloatNames).value_or(kF32);
  const Rounding rounding = take_integer_rounding(d);
  const FloatResult result{d.out(type == kF64 ? 2 : 1), type, Rounding::kNearest};
  return [=, in = FloatSource(d, type, flushes)](Warp& warp, Mask mask) {
    result.write(
        warp, mask,
        each([&](double one) { return one != one ? one : round_to_integer(one, rounding); },
             in.read(warp)));
  };
}

// A NaN gives the top bit alone, or with NTZ zero.
Action float_to_integer(Decoder& d) {
  const bool flushes = d.has("FTZ");
  const IntegerType to(d.one_of(IntegerType::kNames));
  const unsigned from = d.one_of(kFloatNames).value_or(kF32);
  const Rounding rounding = take_integer_rounding(d);
  const u64 for_nan = d.has("NTZ") ? 0 : to.is_signed ? to.least() : to.most() / 2 + 1;
  const Out out = d.out(to.rows());
  const double limit = power_of_two(static_cast<int>(to.bits) - (to.is_signed ? 1 : 0));
  return [=, in = FloatSource(d, from, flushes)](Warp& warp, Mask mask) {
    const auto whole =
        each([&](double one) { return round_to_integer(one, rounding); }, in.read(warp));
    set_rows(warp, out, mask,
             each(
                 [&](double one) -> u64 {
                   if (!(one < limit)) return one != one ? for_nan : to.most();
                   return one <= static_cast<double>(to.least()) ? to.least()
                          : one < 0                              ? static_cast<s64>(one)
                                                                 : static_cast<u64>(one);
                 },
                 whole),
             to.rows());
  };
}

// Each half of an integer is exact as a double, so their sum is the only thing to round.
Action integer_to_float(Decoder& d) {
  const unsigned to = d.one_of(kFloatNames).value_or(kF32);
  const IntegerType from(d.one_of(IntegerType::kNames));
  const FloatResult result{d.out(to == kF64 ? 2 : 1), to, take_rounding(d)};
  const unsigned part = d.suffix_of(from.bits == 8    ? "B0 B1 B2 B3"
                                    : from.bits == 16 ? "H0 H1"
                                                      : "")
                            .value_or(0);
  // An immediate is the upper word of a 64-bit integer, as it is of a double.
  const In<> in = from.bits == 64 && d.next_is_number()
                      ? d.constant(std::array{0U, static_cast<u32>(d.number())})
                      : d.in(from.rows());
  const auto value_of = [is_signed = from.is_signed](u32 word) {
    return static_cast<s32>(is_signed ? word : word ^ 1U << 31) + (is_signed ? 0 : 0x1p31);
  };
  if (from.bits == 64 && to == kF64) {
    return rounded(d, result.rounding, [=](Warp& warp, Mask mask) {
      warp.set(result.out, mask,
               each(
                   [&](u32 low, u32 high) {
                     // The host may convert by subtracting, which gives -0 when it rounds down.
                     if ((low | high) == 0) return 0.0;
                     return from.is_signed ? static_cast<s32>(high) * 0x1p32 + low
                                           : high * 0x1p32 + low;
                   },
                   warp[in], warp[in + 1]));
    });
  }
  if (from.bits == 64) {
    return Action::scalar([=](Warp& warp, Mask mask) {
      result.write(warp, mask,
                   each([&](u32 low, u32 high) { return add_to_odd(value_of(high) * 0x1p32, low); },
                        warp[in], warp[in + 1]));
    });
  }
  return [=](Warp& warp, Mask mask) {
    const auto values = each(
        [&](u32 word) {
          word <<= 32 - from.bits * (part + 1);
          return value_of(from.is_signed ? static_cast<s32>(word) >> (32 - from.bits)
                                         : word >> (32 - from.bits));
        },
        warp[in]);
    if (to != kF32 || result.rounding != Rounding::kNearest)
      return result.write(warp, mask, values);
    warp.set(result.out, mask, each([](double one) { return static_cast<float>(one); }, values));
  };
}

u32 clamped(s64 value, IntegerType type) {
  return std::clamp<s64>(value, type.least(), type.most());
}

Action narrow_integer(Decoder& d) {
  const IntegerType to(d.exactly_one_of("U8 S8 U16 S16"));
  d.require(d.has("S32") && d.has("SAT"));
  const Out out = d.out();
  return [=, in = d.in<s32>()](Warp& warp, Mask mask) {
    warp.set(out, mask, each([&](s32 one) { return clamped(one, to); }, warp[in]));
  };
}

/// The first above the second, and above them the low bits of the third.
u32 packed(u32 first, u32 second, u32 rest, unsigned bits) {
  const u32 one = (1U << bits) - 1;
  return (second & one) | (first & one) << bits | rest << bits << bits;
}

// For narrow types, the third source says how many of its bits are kept.
Action pack_integers(Decoder& d) {
  const unsigned type = d.exactly_one_of("U2 S2 U4 S4 U8 S8 U16 S16");
  IntegerType to(type);
  to.bits /= 4;
  d.require(d.has("S32") && d.has("SAT"));
  const Out out = d.out();
  const std::array in = {d.in<s32>(), d.in<s32>()};
  d.suffix_of(concat(32 - 2 * to.bits));
  return [=, rest = d.in<s32>()](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each([&](s32 a, s32 b,
                      s32 c) { return packed(clamped(a, to), clamped(b, to), c, to.bits); },
                  warp[in[0]], warp[in[1]], warp[rest]));
  };
}

Action pack_floats_as_integers(Decoder& d) {
  const IntegerType to(d.exactly_one_of("U8 S8"));
  d.require(d.has("F32") && d.has("NTZ"));
  const Rounding rounding = take_integer_rounding(d);
  const float least = d.has("RELU") ? 0 : static_cast<float>(to.least());
  const Out out = d.out();
  const std::array in = {d.signed_in<float>(), d.signed_in<float>()};
  return Action::scalar([=, rest = d.in()](Warp& warp, Mask mask) {
    const auto byte = [&](float one) {
      return one != one ? 0
                        : static_cast<s32>(std::clamp(round_to_integer(one, rounding), least,
                                                      static_cast<float>(to.most())));
    };
    warp.set(out, mask,
             each([&](float a, float b, u32 c) { return packed(byte(a), byte(b), c, to.bits); },
                  warp[in[0]], warp[in[1]], warp[rest]));
  });
}

struct PackedType {
  Format format;
  unsigned bits;  // that it takes up
};
constexpr std::string_view kPackedNames = "F16 BF16 TF32 E4M3 E5M2 E2M3 E3M2 E2M1 F32";
constexpr PackedType kPackedTypes[] = {{kHalf, 16}, {kBfloat, 16}, {kTf32, 32},
                                       {kE4m3, 8},  {kE5m2, 8},    {kE2m3, 8},
                                       {kE3m2, 8},  {kE2m1, 4},    {kSingle, 32}};

Action unpack_scales(Decoder& d) {
  d.require(d.has("BF16"));
  const Out out = d.out();
  const unsigned shift = 16 * d.suffix_of("H0 H1").value_or(0);
  return Action::scalar([=, in = d.in()](Warp& warp, Mask mask) {
    const auto bfloat = [](u8 scale) -> u32 {
      return scale == 0xff ? 0x7fff : scale == 0 ? 0x40 : scale << 7;
    };
    warp.set(
        out, mask,
        each([&](u32 word) { return bfloat(word >> shift >> 8) << 16 | bfloat(word >> shift); },
             warp[in]));
  });
}

// A scale is an exponent alone, with no sign, zero or infinity. It rounds as in cuda_fp8.h.
Action pack_scales(Decoder& d) {
  if (d.has("UNPACK_B")) return unpack_scales(d);
  const bool is_pair = d.exactly_one_of("PACK_AB_MERGE_C UNPACK_B_MERGE_C") == 1;
  d.require(d.has(is_pair ? "BF16" : "F32"));
  const u32 most = d.has("SATFINITE") ? 0xfe : 0xff;
  const bool goes_up = d.exactly_one_of("RZ RP") == 1;
  const Out out = d.out();
  const Signed<float> a = is_pair ? Signed<float>{d.in<float>()} : d.signed_in<float>();
  const Signed<float> b = is_pair ? a : d.signed_in<float>();
  return Action::scalar([=, rest = d.in()](Warp& warp, Mask mask) {
    const auto scale = [&](u32 word) -> u32 {
      word &= ~0U >> 1;
      if (word > 0x7f800000) return 0xff;
      return std::min((goes_up && word > 0x400000 ? word + 0x7fffff : word) >> 23, most);
    };
    warp.set(out, mask,
             each(
                 [&](float first, float second, u32 c) {
                   const u32 x = std::bit_cast<u32>(first), y = std::bit_cast<u32>(second);
                   return packed(scale(is_pair ? x >> 16 << 16 : x), scale(is_pair ? y << 16 : y),
                                 c, 8);
                 },
                 warp[a], warp[b], warp[rest]));
  });
}

// PACK takes floats, and UNPACK a pair of narrower ones from one register.
Action pack_floats(Decoder& d) {
  if (d.has("E8")) return pack_scales(d);
  enum { kPackTwo, kPackTwoAndMerge, kPackOne, kUnpack, kUnpackAndMerge };
  const unsigned form =
      d.exactly_one_of("PACK_AB PACK_AB_MERGE_C PACK_B UNPACK_B UNPACK_B_MERGE_C");
  const bool rectifies = d.has("RELU");
  const bool saturates = d.has("SATFINITE");
  const Rounding rounding = take_rounding(d);
  const PackedType to = kPackedTypes[d.one_of(kPackedNames).value_or(0)];
  const PackedType from =
      kPackedTypes[d.one_of(kPackedNames).value_or(std::size(kPackedTypes) - 1)];
  d.require((to.bits == 32) == (form == kPackOne) && (from.bits == 32) == (form < kUnpack));
  const auto encode = [=](double one) {
    return encode_float(to.format, rectifies && one <= 0 ? 0 : one, rounding, saturates);
  };
  const Out out = d.out();
  const auto take_rest = [&] {
    return form == kPackTwoAndMerge || form == kUnpackAndMerge ? d.in()
                                                               : d.constant(std::array{0U});
  };
  if (form >= kUnpack) {
    const unsigned shift = from.bits == 4   ? 8 * d.suffix_of("B0 B1 B2 B3").value_or(0)
                           : from.bits == 8 ? 16 * d.suffix_of("H0 H1").value_or(0)
                                            : 0;
    const In<> in = d.in();
    return [=, rest = take_rest()](Warp& warp, Mask mask) {
      warp.set(out, mask,
               each(
                   [&](u32 word, u32 c) {
                     return packed(encode(decode_float(from.format, word >> shift >> from.bits)),
                                   encode(decode_float(from.format, word >> shift)), c, to.bits);
                   },
                   warp[in], warp[rest]));
    };
  }
  const Signed<float> a = d.signed_in<float>();
  if (form == kPackOne)
    return [=](Warp& warp, Mask mask) {
      warp.set(out, mask, each([&](float one) { return encode(one) << 13; }, warp[a]));
    };
  const Signed<float> b = d.signed_in<float>();
  return [=, rest = take_rest()](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each([&](float x, float y, u32 c) { return packed(encode(x), encode(y), c, to.bits); },
                  warp[a], warp[b], warp[rest]));
  };
}

constexpr Meaning kMeanings[] = {
    {"F2F", float_to_float},           {"FRND", round_float},   {"F2I", float_to_integer},
    {"I2F I2FP", integer_to_float},    {"I2I", narrow_integer}, {"I2IP", pack_integers},
    {"F2IP", pack_floats_as_integers}, {"F2FP", pack_floats},
};

}  // namespace

Meanings conversion_meanings() { return kMeanings; }

}  // namespace unkern::execute
