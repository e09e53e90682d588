#include "tools/infer/line_up.h"

#include <map>
#include <tuple>

namespace unkern::infer {

LineUp line_up(std::span<const std::vector<std::uint32_t>> sequences) {
  std::map<std::uint32_t, std::size_t> nodes;
  for (const auto& sequence : sequences) {
    for (const std::uint32_t item : sequence) nodes.try_emplace(item, nodes.size());
  }
  // For each item, itself and all that come before it, directly or not.
  std::vector<IndexSet> earlier(nodes.size(), IndexSet(nodes.size()));
  for (const auto& sequence : sequences) {
    for (std::size_t i = 0; i < sequence.size(); ++i) {
      earlier[nodes[sequence[i]]].insert(nodes[sequence[i]]);
      if (i != 0) earlier[nodes[sequence[i]]].insert(nodes[sequence[i - 1]]);
    }
  }
  for (std::size_t middle = 0; middle < earlier.size(); ++middle) {
    for (IndexSet& set : earlier) {
      if (set.contains(middle)) set.add(earlier[middle]);
    }
  }

  // Items that come before each other go by their turn among those.
  using Rank = std::tuple<std::size_t, std::size_t, std::uint32_t>;
  const auto ranks_of = [&](const std::vector<std::uint32_t>& sequence) {
    std::vector<Rank> ranks;
    for (std::size_t i = 0, turn = 0; i < sequence.size(); ++i) {
      const std::size_t node = nodes[sequence[i]];
      turn = i != 0 && earlier[nodes[sequence[i - 1]]].contains(node) ? turn + 1 : 0;
      ranks.emplace_back(earlier[node].size(), turn, sequence[i]);
    }
    return ranks;
  };
  std::map<Rank, std::uint32_t> places;
  for (const auto& sequence : sequences) {
    for (const Rank& rank : ranks_of(sequence)) places[rank];
  }
  LineUp result;
  for (auto& [rank, place] : places) {
    place = result.row.size();
    const std::uint32_t item = std::get<std::uint32_t>(rank);
    IndexSet& unordered = result.unordered.emplace_back(places.size());
    for (std::size_t other = 0; other < place; ++other) {
      if (!earlier[nodes[item]].contains(nodes[result.row[other]])) unordered.insert(other);
    }
    result.row.push_back(item);
  }
  for (const auto& sequence : sequences) {
    std::vector<std::uint32_t>& own = result.places.emplace_back();
    for (const Rank& rank : ranks_of(sequence)) own.push_back(places[rank]);
  }
  return result;
}

}  // namespace unkern::infer
