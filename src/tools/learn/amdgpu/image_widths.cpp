// LLVM has an opcode for each pair of widths that it expects, and where a word's pair has none, it
// prints whatever widths it began with. So every pair is asked for, and the values that are kept
// are those of the largest grid in which each width follows its own bits alone.
#include "tools/learn/amdgpu/image_widths.h"

#include <algorithm>
#include <numeric>

#include "target/amdgpu/gcn/lexer.h"

namespace unkern::gcn::learn {
namespace {

using Widths = std::vector<unsigned>;

Bits steer_of(const Format& format, std::string_view start) {
  const auto field = std::ranges::find_if(
      format.fields, [&](const Field& one) { return one.name.starts_with(start); });
  return field->steer;
}

/// Of the operands in vector registers: the data, and then the addresses. None if it is illegal.
Widths widths_of(const ParsedText& parsed) {
  Widths widths;
  for (const ParsedText::Piece& operand : parsed.operands) {
    const Key key = lex_one(operand.text).key;
    if (is_vector(key)) widths.push_back(register_count(key));
  }
  const bool is_listed = widths.size() > 1 && parsed.operands[1].is_listed;
  return widths.size() < 2 || is_listed != (widths.size() > 2) ? Widths() : widths;
}

/// Keeps the lines that are like the one with the most different items.
template <typename Line>
void keep_richest(std::vector<std::size_t>& lines, const Line& line) {
  const auto richness = [&](std::size_t index) {
    const std::vector<Widths> items = line(index);
    std::set<Widths> distinct(items.begin(), items.end());
    distinct.erase(Widths());
    return distinct.size();
  };
  const std::vector<Widths> richest = line(*std::ranges::max_element(lines, {}, richness));
  std::erase_if(lines, [&](std::size_t index) { return line(index) != richest; });
}

std::vector<std::size_t> indices_below(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace

Task<std::optional<ImageWidths>> learn_image_widths(QueryPool& pool, const Format& format,
                                                    const Pattern& pattern, const Sample& base) {
  const Bits data_bits = steer_of(format, "vdata");
  const Bits address_bits = steer_of(format, "vaddr");
  const std::size_t data_count = std::size_t{1} << data_bits.count();
  const std::size_t address_count = std::size_t{1} << address_bits.count();
  std::vector<Word> words;
  for (std::size_t i = 0; i < address_count * data_count; ++i)
    words.push_back(data_bits.with(address_bits.with(base.word, i / data_count), i % data_count));
  std::ranges::replace_if(
      words, [&](const Word& word) { return !pattern.matches(word); }, kNoInstruction);
  const std::vector<ParsedText> texts = co_await pool.ask(format, words);
  std::vector<Widths> grid;
  for (const ParsedText& parsed : texts) {
    const bool is_same = parsed.mnemonic == base.parsed.mnemonic && parsed.size == base.parsed.size;
    grid.push_back(is_same ? widths_of(parsed) : Widths());
  }

  std::vector<std::size_t> rows = indices_below(address_count);
  std::vector<std::size_t> columns = indices_below(data_count);
  keep_richest(rows, [&](std::size_t row) {
    std::vector<Widths> data;
    for (const Widths& cell : std::span(grid).subspan(row * data_count, data_count))
      data.emplace_back(cell.begin(), cell.begin() + (cell.empty() ? 0 : 1));
    return data;
  });
  keep_richest(columns, [&](std::size_t column) {
    std::vector<Widths> addresses;
    for (const std::size_t row : rows) {
      const Widths& cell = grid[row * data_count + column];
      addresses.emplace_back(cell.begin() + (cell.empty() ? 0 : 1), cell.end());
    }
    return addresses;
  });

  const std::size_t own_column = data_bits.get(base.word);
  const std::size_t column = std::ranges::count(columns, own_column) != 0 ? own_column : columns[0];
  const std::size_t row = *std::ranges::max_element(
      rows, {}, [&](std::size_t one) { return grid[one * data_count + column].size(); });
  if (grid[row * data_count + column].empty()) co_return std::nullopt;
  const auto sample = [&](std::size_t cell) { return Sample{words[cell], texts[cell]}; };
  ImageWidths widths{.fullest = sample(row * data_count + column)};
  widths.by_data.resize(data_count);
  widths.by_address.resize(address_count);
  for (const std::size_t one : columns) widths.by_data[one] = sample(row * data_count + one);
  for (const std::size_t one : rows) widths.by_address[one] = sample(one * data_count + column);
  co_return widths;
}

}  // namespace unkern::gcn::learn
