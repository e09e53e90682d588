#include "target/nvidia/isa/word.h"

#include "support/strings.h"

namespace unkern::isa {

Word deposit(Word value, Word mask) {
  Word word = 0;
  for (; mask != 0; mask &= mask - 1, value >>= 1) {
    if ((value & 1) != 0) word |= lowest_bit(mask);
  }
  return word;
}

Word gather(Word word, Word mask) {
  Word value = 0;
  for (Word place = 1; mask != 0; mask &= mask - 1, place <<= 1) {
    if ((word & lowest_bit(mask)) != 0) value |= place;
  }
  return value;
}

std::vector<Word> single_bits(Word mask) {
  std::vector<Word> bits;
  for (; mask != 0; mask &= mask - 1) bits.push_back(lowest_bit(mask));
  return bits;
}

std::vector<BitRun> runs_of(Word mask) {
  std::vector<BitRun> runs;
  while (mask != 0) {
    const Word run = mask & ~(mask + lowest_bit(mask));
    runs.push_back({count_bits(lowest_bit(mask) - 1), count_bits(run)});
    mask &= ~run;
  }
  return runs;
}

std::string to_hex(Word word, unsigned digits) {
  std::string text;
  for (; word != 0 || text.size() < digits; word >>= 4) text += "0123456789abcdef"[word & 15];
  return "0x" + std::string(text.rbegin(), text.rend());
}

std::optional<Word> parse_hex(std::string_view text) {
  if (!equal_ignoring_case(text.substr(0, 2), "0x") || text.size() > 2 + kWordBits / 4) return {};
  text.remove_prefix(2);
  const std::size_t high_digits = text.size() > 16 ? text.size() - 16 : 0;
  const auto low = parse_number<std::uint64_t>(text.substr(high_digits), 16);
  const auto high =
      parse_number<std::uint64_t>(high_digits ? text.substr(0, high_digits) : "0", 16);
  if (!low || !high) return {};
  return Word{*high} << 64 | *low;
}

std::string format_bits(Word mask) {
  std::string text;
  for (const auto [first, count] : runs_of(mask)) {
    if (!text.empty()) text += ',';
    text += std::to_string(first);
    if (count > 1) text.append("-").append(std::to_string(first + count - 1));
  }
  return text;
}

std::string format_pattern(const Pattern& pattern) {
  return format_bits(pattern.mask) + '=' + to_hex(gather(pattern.value, pattern.mask));
}

std::optional<Word> parse_bits(std::string_view text) {
  Word mask = 0;
  for (std::string_view run : split(text, ',')) {
    const auto first = parse_number<unsigned>(take_until(run, '-'));
    const auto last = run.empty() ? first : parse_number<unsigned>(run);
    if (!first || !last || *first > *last || *last >= kWordBits || bit(*first) <= mask) return {};
    mask |= bit_range(*first, *last - *first + 1);
  }
  return mask != 0 ? std::optional(mask) : std::nullopt;
}

}  // namespace unkern::isa
