#include "tools/learn/nvidia/field_fit.h"

#include <bit>
#include <map>

#include "support/strings.h"

namespace unkern::learn {
namespace {

using isa::Field;
using isa::Notation;

// With fewer, it is more likely a small decimal number that some bits select.
constexpr unsigned kLeastFloatBits = 6;

std::optional<Field> fit_as(Field field, const Observation& origin,
                            std::span<const Observation> flips, std::size_t position) {
  const auto value_in = [&](const Observation& seen) -> std::optional<std::uint64_t> {
    const isa::Token& token = seen.sentence[position];
    if (isa::is_float(field.notation)) {
      if (token.text.find("NAN") != std::string_view::npos) return {};
      return isa::parse_float(trim(token.text), isa::float_format(field.notation));
    }
    if (token.top || token.kind == isa::TokenKind::kFloat) return {};
    return token.value() - (field.relative ? seen.address : 0);
  };
  const auto start = value_in(origin);
  if (!start) return {};

  std::map<unsigned, unsigned> bit_at_place;
  for (const Observation& flipped : flips) {
    // One flip reaches RZ or PT only by setting the last clear bit.
    const auto value = flipped.sentence[position].top ? *start | (*start + 1) : value_in(flipped);
    if (!value) continue;
    const Word bit = flipped.word ^ origin.word;
    const std::uint64_t rise = (flipped.word & bit) != 0 ? *value - *start : *start - *value;
    const bool inverted = !std::has_single_bit(rise);
    const std::uint64_t weight = inverted ? -rise : rise;
    if (!std::has_single_bit(weight) || (inverted && isa::is_float(field.notation))) continue;
    const bool is_new =
        bit_at_place.emplace(std::countr_zero(weight), isa::count_bits(bit - 1)).second;
    if (is_new && inverted) field.flip |= weight;
  }
  for (const auto& [place, bit] : bit_at_place) {
    if (!field.add_bit(bit, place)) return {};
  }
  if (field.mask == 0) return {};
  field.bias = *start - field.raw(origin.word);

  const auto prints = [&](const Observation& seen) {
    return field.text(seen.word, seen.address) == seen.sentence[position].text;
  };
  if (!prints(origin)) return {};
  for (const Observation& flipped : flips) {
    if (((flipped.word ^ origin.word) & field.mask) != 0 && !prints(flipped)) return {};
  }
  return field;
}

}  // namespace

std::optional<Field> fit_field(const Observation& origin, std::span<const Observation> flips,
                               std::size_t position, bool relative) {
  const isa::Token& token = origin.sentence[position];
  if (!isa::is_value(token.kind)) return {};
  std::vector<Field> guesses;
  if (token.kind == isa::TokenKind::kRegister) {
    guesses.push_back({.registers = *token.registers, .notation = Notation::kRegister});
  } else if (token.is_hex()) {
    for (const Notation notation : {Notation::kHex, Notation::kUnsigned64}) {
      guesses.push_back({.notation = notation, .relative = relative});
    }
  } else {
    for (const Notation notation :
         {Notation::kF16, Notation::kBF16, Notation::kF32, Notation::kF64}) {
      guesses.push_back({.notation = notation});
    }
  }

  std::optional<Field> best;
  for (const Field& guess : guesses) {
    const auto field = fit_as(guess, origin, flips, position);
    const unsigned bits = field ? isa::count_bits(field->mask) : 0;
    if (isa::is_float(guess.notation) && bits < kLeastFloatBits) continue;
    if (bits > (best ? isa::count_bits(best->mask) : 0)) best = field;
  }
  return best;
}

}  // namespace unkern::learn
