#include "target/amdgpu/gcn/bits.h"

#include "support/fail.h"

namespace unkern::gcn {
namespace {

constexpr unsigned kMostBits = 8 * Word::kMostBytes;

std::string text_of(Run run) {
  return run.count == 1 ? concat(run.start) : concat(run.start, "-", run.start + run.count - 1);
}

}  // namespace

std::uint32_t parse_value(std::string_view text) {
  const auto value = text.starts_with("0x") ? parse_number<std::uint32_t>(text.substr(2), 16)
                                            : parse_number<std::uint32_t>(text);
  if (!value) fail("expected a number, found `", printable(text), "`");
  return *value;
}

std::optional<Bits> Bits::of(const std::vector<Run>& runs) {
  Bits bits;
  if (runs.size() > bits.runs.size()) return std::nullopt;
  std::ranges::copy(runs, bits.runs.begin());
  return bits.count() <= 32 ? std::optional(bits) : std::nullopt;
}

Bits Bits::parse(std::string_view text) {
  std::vector<Run> runs;
  for (std::string_view part : split(text, ',')) {
    const unsigned first = parse_value(take_until(part, '-'));
    const unsigned last = part.empty() ? first : parse_value(part);
    if (last < first || last >= kMostBits || last / 32 != first / 32)
      fail("the bits ", printable(text), " are not within one dword");
    runs.push_back({static_cast<std::uint8_t>(first), static_cast<std::uint8_t>(last - first + 1)});
  }
  const auto bits = of(runs);
  if (!bits) fail("the bits ", printable(text), " are too many for one number");
  return *bits;
}

std::string Bits::text() const {
  std::vector<std::string> parts;
  for (const Run run : runs) {
    if (run.count != 0) parts.push_back(text_of(run));
  }
  return join(parts, ",");
}

std::vector<Run> runs_of(const Word& mask) {
  std::vector<Run> runs;
  for (unsigned dword = 0; dword < kMostBits; dword += 32) {
    for (std::uint64_t rest = mask.get(dword, 32); rest != 0;) {
      const int start = std::countr_zero(rest);
      const int count = std::countr_one(rest >> start);
      runs.push_back({static_cast<std::uint8_t>(dword + start), static_cast<std::uint8_t>(count)});
      rest &= ~std::uint64_t{0} << (start + count);
    }
  }
  return runs;
}

Pattern Pattern::parse(std::string_view text) {
  Pattern pattern;
  for (std::string_view item : split(text, ' ')) {
    const Bits bits = Bits::parse(take_until(item, '='));
    const std::uint64_t value = parse_value(item);
    if (value >> bits.count() != 0) fail(item, " does not fit the bits ", bits.text());
    pattern = pattern + Pattern{bits.mask(), bits.with({}, value)};
  }
  return pattern;
}

std::vector<Pattern> parse_cases(std::string_view text) {
  std::vector<Pattern> cases;
  do {
    cases.push_back(Pattern::parse(take_until(text, '|')));
  } while (!text.empty());
  return cases;
}

std::string Pattern::text() const {
  std::vector<std::string> items;
  for (const Run run : runs_of(mask))
    items.push_back(concat(text_of(run), "=", Hex{value.get(run.start, run.count)}));
  return join(items, " ");
}

}  // namespace unkern::gcn
