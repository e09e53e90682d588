#include "target/amdgpu/source/values.h"

namespace unkern::amdgpu::source {

std::optional<std::int64_t> Scope::number(std::string_view text, const Names& others) const {
  const auto plain = parse_integer(text);
  return plain ? plain : symbols.evaluate(text, others, functions);
}

// The evaluator knows only numbers. So each anchor is moved in turn, and the result must stay where
// it is or move just as far.
std::optional<Value> Scope::value(std::string_view text, const Labels& labels) const {
  constexpr std::uint64_t kMove = 0x1e3779b97f4a7c15;  // it shows through any mask or shift
  constexpr std::size_t kMostAnchors = 8;
  std::vector<std::pair<std::size_t, std::string_view>> anchors;
  std::optional<std::size_t> moved;
  const Names names = [&](std::string_view name) -> std::optional<std::int64_t> {
    const std::optional<Anchored> label = labels(name);
    if (!label || anchors.size() > kMostAnchors) return {};
    if (std::ranges::none_of(anchors, [&](auto& met) { return met.first == label->anchor; }))
      anchors.emplace_back(label->anchor, name);
    return label->offset + (label->anchor == moved ? kMove : 0);
  };
  const auto still = number(text, names);
  if (!still) return {};
  Value value{*still};
  for (const auto& [anchor, name] : std::vector(anchors)) {
    moved = anchor;
    const auto other = number(text, names);
    if (!other) return {};
    const std::uint64_t change = static_cast<std::uint64_t>(*other) - *still;
    if (change == kMove && value.symbol.empty()) {
      value.symbol = name;
    } else if (change == -kMove && !value.subtracted) {
      value.subtracted = anchor;
    } else if (change != 0) {
      return {};
    }
  }
  return value;
}

std::uint64_t Scope::take_count(LineReader& line, std::uint64_t most) const {
  const char* at = line.at();
  const auto count = number(take_operand(line));
  if (!count || static_cast<std::uint64_t>(*count) > most)
    blame(at, "expected a number from 0 to ", most, ", which cannot depend on labels");
  return *count;
}

std::string_view take_operand(LineReader& line) {
  const std::string_view rest = line.take_rest();
  std::size_t end = 0;
  for (int depth = 0; end < rest.size() && (rest[end] != ',' || depth > 0);) {
    depth += rest[end] == '(' ? 1 : rest[end] == ')' ? -1 : 0;
    end += rest[end] == '"' ? quoted_size(rest.substr(end)) : 1;
  }
  line = LineReader(rest.substr(end));
  return trim(rest.substr(0, end));
}

}  // namespace unkern::amdgpu::source
