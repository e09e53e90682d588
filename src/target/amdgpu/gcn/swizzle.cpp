#include "target/amdgpu/gcn/notation.h"

#include "target/amdgpu/gcn/write.h"

namespace unkern::gcn {
namespace {

constexpr std::uint32_t kQuad = 0x8000;
constexpr std::uint32_t kRotate = 0xc000;
constexpr std::uint32_t kFft = 0xe000;
constexpr std::uint32_t kAllLanes = 31;

/// Below kQuad, a lane reads the one whose number is its own, changed by three masks.
constexpr std::uint32_t masks(std::uint32_t keep, std::uint32_t set, std::uint32_t invert) {
  return keep | set << 5 | invert << 10;
}

char* write_call(char* out, std::string_view mode, std::initializer_list<std::uint32_t> numbers) {
  out = write(write(out, "swizzle("), mode);
  for (const std::uint32_t number : numbers) out = write_decimal(write(out, ","), number);
  return write(out, ")");
}

char* write_masks(char* out, std::uint32_t keep, std::uint32_t set, std::uint32_t invert) {
  if (keep == kAllLanes && set == 0) {
    if (std::has_single_bit(invert)) return write_call(out, "SWAP", {invert});
    if (invert != 0 && std::has_single_bit(invert + 1))
      return write_call(out, "REVERSE", {invert + 1});
  }
  const std::uint32_t group = kAllLanes - keep + 1;
  if (group > 1 && std::has_single_bit(group) && set < group && invert == 0)
    return write_call(out, "BROADCAST", {group, set});
  out = write(out, "swizzle(BITMASK_PERM,\"");
  for (int bit = 4; bit >= 0; --bit) {
    const std::uint32_t from_zero = (set ^ invert) >> bit & 1;
    const std::uint32_t from_one = ((keep | set) ^ invert) >> bit & 1;
    *out++ = "0pi1"[2 * from_zero + from_one];
  }
  return write(out, "\")");
}

std::optional<std::uint32_t> read_masks(std::string_view text) {
  if (text.size() != 7 || !text.starts_with('"') || !text.ends_with('"')) return std::nullopt;
  constexpr std::uint32_t kMeanings[] = {0, masks(0, 1, 0), masks(1, 0, 0), masks(1, 0, 1)};
  std::uint32_t value = 0;
  for (const char letter : text.substr(1, 5)) {
    const std::size_t index = std::string_view("01PI").find(to_upper(letter));
    if (index == std::string_view::npos) return std::nullopt;
    value = value << 1 | kMeanings[index];
  }
  return value;
}

}  // namespace

char* write_swizzle(char* out, std::uint32_t value, bool has_rotation) {
  if (has_rotation && value >= kFft) return write_call(out, "FFT", {value & 31});
  if (has_rotation && value >= kRotate)
    return write_call(out, "ROTATE", {value >> 10 & 1, value >> 5 & 31});
  if ((value & 0xff00) == kQuad)
    return write_call(out, "QUAD_PERM",
                      {value & 3, value >> 2 & 3, value >> 4 & 3, value >> 6 & 3});
  if (value >= kQuad) return write_decimal(out, value);
  return write_masks(out, value & 31, value >> 5 & 31, value >> 10 & 31);
}

std::optional<std::uint32_t> read_swizzle(Call call, bool has_rotation) {
  const std::string_view mode = trim(take_until(call.arguments, ','));
  const auto is = [&](std::string_view name) { return equal_ignoring_case(mode, name); };
  if (is("BITMASK_PERM")) return read_masks(trim(call.arguments));

  bool is_sound = true;
  const auto number = [&](std::uint32_t most) {
    const auto found = call.take_number(most);
    is_sound &= found.has_value();
    return found.value_or(0);
  };
  const auto group_size = [&](std::uint32_t least, std::uint32_t most) {
    const std::uint32_t size = number(most);
    is_sound &= size >= least && std::has_single_bit(size);
    return size;
  };
  std::uint32_t value = 0;
  if (is("QUAD_PERM")) {
    value = kQuad;
    for (unsigned lane = 0; lane < 4; ++lane) value |= number(3) << 2 * lane;
  } else if (is("SWAP")) {
    value = masks(kAllLanes, 0, group_size(1, 16));
  } else if (is("REVERSE")) {
    value = masks(kAllLanes, 0, group_size(2, 32) - 1);
  } else if (is("BROADCAST")) {
    const std::uint32_t group = group_size(2, 32);
    value = masks(kAllLanes + 1 - group, number(group - 1), 0);
  } else if (is("FFT") && has_rotation) {
    value = kFft | number(31);
  } else if (is("ROTATE") && has_rotation) {
    value = kRotate | number(1) << 10;
    value |= number(31) << 5;
  } else {
    return std::nullopt;
  }
  return is_sound && call.arguments.empty() ? std::optional(value) : std::nullopt;
}

}  // namespace unkern::gcn
