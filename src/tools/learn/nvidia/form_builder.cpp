#include "tools/learn/nvidia/form_builder.h"

#include <algorithm>
#include <map>

namespace unkern::learn {
namespace {

using isa::RowSpec;

// Two rows that differ in one bit and say the same become one that leaves the bit free.
std::vector<RowSpec> join_neighbours(const std::vector<RowSpec>& rows, Word selectors) {
  std::map<isa::Pattern, std::optional<Cells>> joined;
  for (const RowSpec& row : rows) joined[row.pattern] = row.cells;
  for (const Word bit : isa::single_bits(selectors)) {
    std::map<isa::Pattern, std::optional<Cells>> next;
    for (const auto& [pattern, cells] : joined) {
      const auto twin = joined.find({pattern.mask, pattern.value ^ bit});
      const Word kept = twin != joined.end() && twin->second == cells ? ~bit : ~Word{0};
      next[{pattern.mask & kept, pattern.value & kept}] = cells;
    }
    joined = std::move(next);
  }
  std::vector<RowSpec> result;
  for (const auto& [pattern, cells] : joined) result.push_back({pattern, cells});
  std::ranges::sort(result, {}, [](const RowSpec& row) { return row.pattern.value; });
  return result;
}

// Orders the rows from the most special to the least, without those that a later one makes
// needless.
std::vector<RowSpec> compress(const std::vector<RowSpec>& rows, Word selectors, Word base) {
  std::map<std::pair<unsigned, Word>, std::vector<RowSpec>> layers;
  for (const RowSpec& row : rows) {
    layers[{isa::count_bits(row.pattern.mask), row.pattern.mask}].push_back(row);
  }
  std::vector<RowSpec> result;
  for (auto& [specificity, layer] : layers) {
    std::erase_if(layer, [&](const RowSpec& row) {
      const Word word = isa::blend(base, row.pattern.mask, row.pattern.value);
      const auto fallback =
          std::ranges::find_if(result, [&](const RowSpec& r) { return r.pattern.matches(word); });
      return fallback == result.end() ? !row.cells : fallback->cells == row.cells;
    });
    const std::vector<RowSpec> joined = join_neighbours(layer, selectors);
    result.insert(result.begin(), joined.begin(), joined.end());
  }
  return result;
}

// `columns` lists the cells that make up each column.
isa::ChoiceSpec build_choice(const Group& group,
                             const std::vector<std::vector<std::size_t>>& columns, Word base) {
  std::vector<RowSpec> rows;
  for (const RowSpec& row : group.rows) {
    RowSpec& narrow = rows.emplace_back(RowSpec{row.pattern, {}});
    if (!row.cells) continue;
    Cells& texts = narrow.cells.emplace(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      for (const std::size_t cell : columns[i]) texts[i] += (*row.cells)[cell];
    }
  }
  isa::ChoiceSpec choice{0, columns.size(), compress(rows, group.selectors, base)};
  for (const RowSpec& row : choice.rows) choice.bits |= row.pattern.mask & group.selectors;
  return choice;
}

}  // namespace

isa::FormSpec build_form(const Region& region, const Survey& survey,
                         std::span<const Group> groups) {
  isa::FormSpec form;
  form.pattern = {region.pattern.mask, region.pattern.value & region.pattern.mask};
  form.size = region.family->header.word_size;

  std::vector<const Group*> order;
  std::vector<std::vector<std::vector<std::size_t>>> columns;
  const Cells cells = base_cells(survey);
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    const auto owner = std::ranges::find_if(groups, [&](const Group& g) { return g.owns[cell]; });
    if (owner == groups.end()) {
      if (cells[cell].empty()) continue;
      if (form.slots.empty() || form.slots.back().choice) form.slots.emplace_back();
      form.slots.back().text += cells[cell];
      continue;
    }
    const auto choice = static_cast<std::size_t>(std::ranges::find(order, &*owner) - order.begin());
    if (choice == order.size()) {
      order.push_back(&*owner);
      columns.emplace_back();
    }
    if (form.slots.empty() || form.slots.back().choice != choice) {
      form.slots.push_back({{}, choice});
      columns[choice].emplace_back();
    }
    columns[choice].back().push_back(cell);
  }

  for (std::size_t i = 0; i < order.size(); ++i) {
    form.choices.push_back(build_choice(*order[i], columns[i], survey.base));
  }
  for (const Group& group : groups) {
    const bool all_legal =
        std::ranges::all_of(group.rows, [](const RowSpec& row) { return row.cells.has_value(); });
    if (!all_legal && std::ranges::find(order, &group) == order.end()) {
      form.choices.push_back(build_choice(group, {}, survey.base));
    }
  }
  return form;
}

}  // namespace unkern::learn
