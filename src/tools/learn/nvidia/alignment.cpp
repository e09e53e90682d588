#include "tools/learn/nvidia/alignment.h"

#include <algorithm>

namespace unkern::learn {
namespace {

using Match = std::pair<std::size_t, std::size_t>;

// A longest common subsequence, with the ends of both texts as its last match.
std::vector<Match> common_tokens(const std::vector<std::string>& expected, const Sentence& found) {
  const std::size_t width = found.size() + 1;
  std::vector<std::uint8_t> lengths((expected.size() + 1) * width);
  const auto length = [&](std::size_t i, std::size_t j) -> auto& { return lengths[i * width + j]; };
  for (std::size_t i = expected.size(); i-- > 0;) {
    for (std::size_t j = found.size(); j-- > 0;) {
      length(i, j) = expected[i] == found[j].text ? length(i + 1, j + 1) + 1
                                                  : std::max(length(i + 1, j), length(i, j + 1));
    }
  }
  std::vector<Match> matches;
  for (std::size_t i = 0, j = 0; i < expected.size() && j < found.size();) {
    if (expected[i] == found[j].text) {
      matches.emplace_back(i++, j++);
    } else if (length(i, j) == length(i + 1, j + 1)) {
      ++i, ++j;  // one token in place of another
    } else {
      ++(length(i + 1, j) >= length(i, j + 1) ? i : j);
    }
  }
  matches.emplace_back(expected.size(), found.size());
  return matches;
}

std::string field_cell(const isa::Field& field) { return '<' + isa::format_field(field) + '>'; }

// A lone digit, as in "{2,0}", is no sign of a field.
bool may_be_field(const isa::Token& token) {
  return isa::is_value(token.kind) && token.text.size() > 1;
}

// An offset that has lost its base register is an address: it has no sign, and may have no sign
// bit.
std::vector<isa::Field> readings_of(const isa::Field& field) {
  if (field.notation != isa::Notation::kHex) return {field};
  isa::Field toggled = field;
  toggled.toggle_signed();
  if (!field.is_signed() && static_cast<std::int64_t>(field.bias) < 0) {
    // The form fixes its sign bit.
    toggled = field;
    toggled.bias = static_cast<std::uint32_t>(field.bias);
  }
  if (!field.is_signed() || field.runs[field.run_count - 1].count == 1) return {field, toggled};
  isa::Field shorter = toggled;
  isa::Field::Run& top = shorter.runs[shorter.run_count - 1];
  --top.count;
  shorter.mask ^= isa::bit(top.first + top.count);
  shorter.places ^= std::bit_floor(shorter.places);
  return {field, toggled, shorter};
}

// Takes from `unplaced` the field that prints the token.
std::optional<isa::Field> claim(std::vector<isa::Field>& unplaced, const isa::Token& token,
                                Word word, std::uint64_t address) {
  for (auto candidate = unplaced.begin(); candidate != unplaced.end(); ++candidate) {
    for (const isa::Field& field : readings_of(*candidate)) {
      if (field.text(word, address) != token.text) continue;
      unplaced.erase(candidate);
      return field;
    }
  }
  return {};
}

}  // namespace

Cells base_cells(const Survey& survey) {
  Cells cells(2 * survey.sentence.size() + 1);
  for (std::size_t i = 0; i < survey.sentence.size(); ++i) {
    const auto& field = survey.fields[i];
    cells[2 * i + 1] = field ? field_cell(*field) : std::string(survey.sentence[i].text);
  }
  return cells;
}

Alignment align(const Survey& survey, const Sentence& sentence, Word word, std::uint64_t address) {
  std::vector<std::string> expected;
  for (std::size_t i = 0; i < survey.sentence.size(); ++i) {
    const auto& field = survey.fields[i];
    expected.push_back(field ? field->text(word, address) : std::string(survey.sentence[i].text));
  }
  const std::vector<Match> matches = common_tokens(expected, sentence);

  Alignment alignment{base_cells(survey)};
  std::vector<isa::Field> unplaced;
  std::size_t constants_gone = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::ranges::binary_search(matches, i, {}, &Match::first)) continue;
    alignment.cells[2 * i + 1].clear();
    if (const auto& field = survey.fields[i]) {
      unplaced.push_back(*field);
    } else if (may_be_field(survey.sentence[i])) {
      ++constants_gone;
    }
  }

  // Between two matches, new tokens replace old ones pairwise if they are as many. Otherwise they
  // all take the first old one's cell, or the gap.
  std::size_t constants_new = 0;
  Match start{0, 0};
  for (const Match& end : matches) {
    const std::size_t old_count = end.first - start.first;
    const bool pairwise = old_count == end.second - start.second;
    for (std::size_t j = start.second; j < end.second; ++j) {
      const std::size_t old = start.first + (pairwise ? j - start.second : 0);
      const auto field = claim(unplaced, sentence[j], word, address);
      alignment.cells[2 * old + (old_count != 0 ? 1 : 0)] +=
          field ? field_cell(*field) : std::string(sentence[j].text);
      if (!field && may_be_field(sentence[j])) ++constants_new;
    }
    start = {end.first + 1, end.second + 1};
  }
  alignment.operand_changes =
      unplaced.size() + constants_new - std::min(constants_new, constants_gone);
  return alignment;
}

}  // namespace unkern::learn
