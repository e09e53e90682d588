// MUFU. A GPU interpolates in tables that are not public. These results are correctly rounded
// instead, which lies within the documented error, and a run says that it has used them.

#include <numbers>

#include "target/nvidia/execute/launch.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/minifloat.h"

namespace unkern::execute {
namespace {

// Angles are in turns.
double radians(double turns) { return 2 * std::numbers::pi * (turns - std::nearbyint(turns)); }

constexpr std::string_view kNames = "RCP RSQ SQRT EX2 LG2 SIN COS TANH RCP64H RSQ64H";
enum { kReciprocal, kReciprocalRoot, kTanh = 7, kFirstOfDoubles };
constexpr double (*kFunctions[])(double) = {
    [](double x) { return 1 / x; },
    [](double x) { return 1 / std::sqrt(x); },
    [](double x) { return std::sqrt(x); },
    [](double x) { return std::exp2(x); },
    [](double x) { return std::log2(x); },
    [](double x) { return x == 0 ? x : std::sin(radians(x)); },
    [](double x) { return std::cos(radians(x)); },
    [](double x) { return std::tanh(x); },
};

// It takes and gives the upper half of a double.
u32 of_upper_half(double (*function)(double), double value) {
  const auto normal = [](double x) {
    return std::abs(x) < std::numeric_limits<double>::min() ? std::copysign(0.0, x) : x;
  };
  const double result =
      normal(function(normal(std::bit_cast<double>(std::bit_cast<u64>(value) >> 32 << 32))));
  return result != result ? kCanonicalNan : (std::bit_cast<u64>(result) + (1U << 31)) >> 32;
}

Action approximate(Decoder& d) {
  const unsigned number = d.exactly_one_of(kNames);
  const auto narrow = d.one_of("F16 BF16");
  const unsigned name = d.approximation(concat("MUFU.", split(kNames, ' ')[number]));
  const auto function = kFunctions[number % kFirstOfDoubles];
  const Out out = d.out();
  const auto with = [&](auto in, auto meaning) -> Action {
    return [=](Warp& warp, Mask mask) {
      warp.worker.note(name);
      warp.set(out, mask, each(meaning, warp[in]));
    };
  };
  if (narrow) {
    const Format format = *narrow == 0 ? kHalf : kBfloat;
    const unsigned shift = 16 * d.suffix_of("H0 H1").value_or(0);
    d.require(!d.next_is_number());
    return with(d.halves(), [=](u32 bits) {
      return encode_float(format, function(decode_float(format, bits >> shift)), Rounding::kNearest,
                          false);
    });
  }
  if (number >= kFirstOfDoubles) {
    const Signed<float> in =
        d.next_is_number() ? Signed<float>{d.in<float>(2) + 1} : d.signed_in<float>();
    return with(in, [=](float bits) {
      return of_upper_half(function, std::bit_cast<double>(u64{std::bit_cast<u32>(bits)} << 32));
    });
  }
  const Signed<float> in = d.signed_in<float>();
  if (number == kReciprocal)
    return with(in, [](float x) { return canonical(flushed(1 / flushed(x))); });
  if (number == kTanh)
    return with(in, [=](float x) { return canonical(static_cast<float>(function(x))); });
  return with(
      in, [=](float x) { return canonical(flushed(static_cast<float>(function(flushed(x))))); });
}

constexpr Meaning kMeanings[] = {{"MUFU", approximate}};

}  // namespace

Meanings approximate_meanings() { return kMeanings; }

}  // namespace unkern::execute
