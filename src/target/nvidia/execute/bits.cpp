// Logic, shifts and fields of bits.

#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/warp.h"

namespace unkern::execute {
namespace {

/// A function of three bits, as the terms that are summed for it modulo 2: bit 4 of a term's number
/// says that it has the first, as in the table itself.
class TruthTable {
 public:
  explicit TruthTable(u32 table) {
    table ^= (table & 0x55) << 1;
    table ^= (table & 0x33) << 2;
    table ^= (table & 0x0f) << 4;
    for (unsigned i = 0; i < terms_.size(); ++i) terms_[i] = all_if((table >> i & 1) != 0);
  }

  u32 operator()(u32 a, u32 b, u32 c) const {
    const auto pair = [&](unsigned i) { return terms_[i] ^ (c & terms_[i + 1]); };
    return pair(0) ^ (b & pair(2)) ^ (a & (pair(4) ^ (b & pair(6))));
  }

 private:
  std::array<u32, 8> terms_{};
};

// Its predicate says whether the result is not zero.
Action logic(Decoder& d) {
  d.require(d.has("LUT"));
  const bool needs_both = d.has("PAND");
  const PredicateOut is_set = d.optional_predicate_out();
  const Out out = d.out();
  const std::array in = {d.in(), d.in(), d.in()};
  const u32 bits = d.number();
  const Predicate other = d.predicate();
  const auto with = [&](auto table) -> Action {
    return [=](Warp& warp, Mask mask) {
      const Row result = each(table, warp[in[0]], warp[in[1]], warp[in[2]]);
      warp.set(out, mask, result);
      if (is_set.is_discarded()) return;
      const Mask set = where([](u32 one) { return one != 0; }, result);
      warp.set(is_set, mask, needs_both ? set & warp[other] : set | warp[other]);
    };
  };
  switch (bits) {
    case 0xc0:
      return with([](u32 a, u32 b, u32) { return a & b; });
    case 0xfc:
      return with([](u32 a, u32 b, u32) { return a | b; });
    case 0x3c:
      return with([](u32 a, u32 b, u32) { return a ^ b; });
    default:
      return with(TruthTable(bits));
  }
}

/// A predicate, or the sign of a register.
struct Condition {
  explicit Condition(Decoder& d) : is_sign(d.suffix_of("SIGN").has_value()) {
    if (is_sign) {
      word = d.in();
    } else {
      predicate = d.predicate();
    }
  }

  Mask in(const Warp& warp) const {
    return is_sign ? where([](u32 one) { return one >> 31; }, warp[word]) : warp[predicate];
  }

  bool is_sign;
  Predicate predicate;
  In<> word;
};

Action predicate_logic(Decoder& d) {
  d.require(d.has("LUT"));
  const std::array outs = {d.predicate_out(), d.predicate_out()};
  const std::array in = {Condition(d), Condition(d), Condition(d)};
  const std::array tables = {TruthTable(d.number()), TruthTable(d.number())};
  return Action::scalar([=](Warp& warp, Mask mask) {
    const Mask a = in[0].in(warp), b = in[1].in(warp), c = in[2].in(warp);
    warp.set(outs[1], mask, tables[1](a, b, c));
    warp.set(outs[0], mask, tables[0](a, b, c));
  });
}

u32 shifted_left(u32 word, u32 count) { return count < 32 ? word << count : 0; }
u32 shifted_right(u32 word, u32 count) { return count < 32 ? word >> count : 0; }

// It shifts 64 bits, by at most as many as its type has, and keeps one half.
Action funnel_shift(Decoder& d) {
  const bool goes_left = d.exactly_one_of("R L") == 1;
  const unsigned type = d.exactly_one_of("U32 S32 U64 S64");
  const u32 width = type < 2 ? 32 : 64;
  const u32 wrap = d.has("W") ? width - 1 : ~0U;
  const bool is_high = d.has("HI");
  const Out out = d.out();
  const std::array in = {d.in(), d.in(), d.in()};
  const auto with = [&](auto meaning) -> Action {
    return [=](Warp& warp, Mask mask) {
      warp.set(out, mask,
               each([&](u32 low, u32 count,
                        u32 high) { return meaning(low, std::min(count & wrap, width), high); },
                    warp[in[0]], warp[in[1]], warp[in[2]]));
    };
  };
  if (goes_left && !is_high)
    return with([](u32 low, u32 count, u32) { return shifted_left(low, count); });
  if (goes_left) {
    return with([](u32 low, u32 count, u32 high) {
      return shifted_left(high, count) | shifted_right(low, 32 - count) |
             shifted_left(low, count - 32);
    });
  }
  const u32 spread = all_if(type % 2 == 1);
  const auto upper = [spread](u32, u32 count, u32 high) {
    const u32 sign = static_cast<u32>(static_cast<s32>(high) >> 31) & spread;
    return shifted_right(high ^ sign, count) ^ sign;
  };
  if (is_high) return with(upper);
  return with([=](u32 low, u32 count, u32 high) {
    return count < 32 ? low >> count | shifted_left(high, 32 - count) : upper(0, count - 32, high);
  });
}

// Each mode stands for four selectors, of which the low bits of the operand choose one.
Action permute(Decoder& d) {
  constexpr u64 kSelectors[] = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  const auto mode = d.one_of("F4E B4E RC8 ECL ECR RC16");
  const u64 selectors = mode ? kSelectors[*mode] : 0;
  const Out out = d.out();
  return [=, in = std::array{d.in(), d.in(), d.in()}](Warp& warp, Mask mask) {
    const Row chosen =
        selectors == 0
            ? *warp[in[1]].rows
            : each([&](u32 one) { return static_cast<u32>(selectors >> 16 * (one & 3)); },
                   warp[in[1]]);
    warp.set(out, mask,
             each(
                 [](u32 low, u32 selector, u32 high) {
                   u32 result = 0;
                   for (unsigned shift = 0; shift < 32; shift += 8, selector >>= 4) {
                     const u32 byte =
                         ((selector & 4) != 0 ? high : low) >> 8 * (selector & 3) & 255;
                     result |= ((selector & 8) != 0 ? -(byte >> 7) & 255 : byte) << shift;
                   }
                   return result;
                 },
                 warp[in[0]], chosen, warp[in[2]]));
  };
}

Action make_mask(Decoder& d) {
  const u32 wrap = d.has("W") ? 31 : ~0U;
  const Out out = d.out();
  return [=, in = std::array{d.in(), d.in()}](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each(
                 [&](u32 start, u32 width) {
                   return shifted_left(~shifted_left(~0U, width & wrap), start & wrap);
                 },
                 warp[in[0]], warp[in[1]]));
  };
}

Action extend(Decoder& d) {
  const u32 wrap = d.has("W") ? 31 : ~0U;
  const bool is_signed = !d.has("U32");
  const Out out = d.out();
  return [=, in = std::array{d.in(), d.in()}](Warp& warp, Mask mask) {
    warp.set(out, mask,
             each(
                 [&](u32 word, u32 width) {
                   const u32 upper = shifted_left(~0U, width & wrap);
                   return is_signed && (shifted_right(word, (width & wrap) - 1) & 1) != 0
                              ? word | upper
                              : word & ~upper;
                 },
                 warp[in[0]], warp[in[1]]));
  };
}

template <typename Meaning>
Action of_one_word(Decoder& d, const Meaning& meaning) {
  const Out out = d.out();
  return [=, in = d.signed_in<u32>()](Warp& warp, Mask mask) {
    warp.set(out, mask, each(meaning, warp[in]));
  };
}

Action find_leading_one(Decoder& d) {
  const bool is_signed = !d.has("U32");
  const u32 turn = d.has("SH") ? 0 : 31;
  return of_one_word(d, [=](u32 word) -> u32 {
    if (is_signed && word >> 31 != 0) word = ~word;
    return word != 0 ? std::countl_zero(word) ^ turn : ~0U;
  });
}

Action count_ones(Decoder& d) {
  return of_one_word(d, [](u32 word) -> u32 { return std::popcount(word); });
}

Action reverse(Decoder& d) {
  return of_one_word(d, [](u32 word) {
    word = blend(0x55555555, word >> 1, word << 1);
    word = blend(0x33333333, word >> 2, word << 2);
    return __builtin_bswap32(blend(0x0f0f0f0f, word >> 4, word << 4));
  });
}

constexpr Meaning kMeanings[] = {
    {"LOP3", logic},           {"PLOP3", predicate_logic}, {"SHF", funnel_shift},
    {"PRMT", permute},         {"BMSK", make_mask},        {"SGXT", extend},
    {"FLO", find_leading_one}, {"POPC", count_ones},       {"BREV", reverse},
};

}  // namespace

Meanings bit_meanings() { return kMeanings; }

}  // namespace unkern::execute
