// A warp's 32 lanes, as arrays that the compiler turns into vector code.
//
// A meaning is written for one lane. `each` and `where` apply it to all 32, of *views*: anything
// that gives a lane's value by its number.

#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <utility>

namespace unkern::execute {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

inline constexpr unsigned kLanes = 32;

/// A bit for each lane.
using Mask = u32;
inline constexpr Mask kAllLanes = ~Mask{0};

template <typename T>
struct alignas(32) Lanes : std::array<T, kLanes> {};

/// One register of every lane.
using Row = Lanes<u32>;

constexpr Mask all_if(bool condition) { return condition ? kAllLanes : 0; }
constexpr unsigned first_lane(Mask mask) { return std::countr_zero(mask); }

template <typename Meaning, typename... Views>
[[gnu::always_inline]] inline auto each(const Meaning& meaning, const Views&... views) {
  Lanes<decltype(meaning(views[0]...))> results;
  for (unsigned lane = 0; lane < kLanes; ++lane) results[lane] = meaning(views[lane]...);
  return results;
}

inline constexpr Row kLaneNumbers = [] {
  Row row{};
  for (unsigned lane = 0; lane < kLanes; ++lane) row[lane] = lane;
  return row;
}();

inline constexpr Row kLaneBits = [] {
  Row row{};
  for (unsigned lane = 0; lane < kLanes; ++lane) row[lane] = 1U << lane;
  return row;
}();

/// The lanes for which the test holds.
template <typename Test, typename... Views>
[[gnu::always_inline]] inline Mask where(const Test& test, const Views&... views) {
  Mask mask = 0;
  // Unrolled, it would no longer be seen as a reduction.
#pragma GCC unroll 1
  for (unsigned lane = 0; lane < kLanes; ++lane)
    mask |= kLaneBits[lane] & -static_cast<u32>(test(views[lane]...));
  return mask;
}

/// A mask as a view: all ones or zero in each lane.
struct Flags {
  Mask mask;

  u32 operator[](unsigned lane) const { return -static_cast<u32>((mask & kLaneBits[lane]) != 0); }
};

/// The same value in each lane.
template <typename T>
struct Same {
  T value;

  T operator[](unsigned /*lane*/) const { return value; }
};

/// The bits of `a` where `selector` has ones, and elsewhere those of `b`.
constexpr u32 blend(u32 selector, u32 a, u32 b) { return (a & selector) | (b & ~selector); }

template <typename Visitor>
void for_each_lane(Mask mask, const Visitor& visit) {
  for (; mask != 0; mask &= mask - 1) visit(first_lane(mask));
}

/// Visits each value that those lanes have, with the lanes that have it.
template <typename View, typename Visitor>
void for_each_value(Mask mask, const View& view, const Visitor& visit) {
  while (mask != 0) {
    const auto value = view[first_lane(mask)];
    const Mask same = mask & where([&](auto own) { return own == value; }, view);
    mask &= ~same;
    visit(value, same);
  }
}

}  // namespace unkern::execute
