#include "support/spelling.h"

#include <cctype>
#include <numeric>

#include "support/text.h"

namespace unkern {

std::size_t edit_distance(std::string_view wanted, std::string_view name, NameMatch match) {
  std::vector<std::size_t> column(wanted.size() + 1);
  std::iota(column.begin(), column.end(), 0);
  std::size_t best = column.back();
  for (const unsigned char c : name) {
    std::size_t diagonal = column[0];
    column[0] += match == NameMatch::kWhole ? 1 : 0;
    for (std::size_t i = 1; i < column.size(); ++i) {
      const bool same = std::tolower(static_cast<unsigned char>(wanted[i - 1])) == std::tolower(c);
      const std::size_t replaced = diagonal + (same ? 0 : 1);
      diagonal = column[i];
      column[i] = std::min({replaced, column[i] + 1, column[i - 1] + 1});
    }
    best = std::min(best, column.back());
  }
  return match == NameMatch::kWhole ? column.back() : best;
}

std::string suggestion(std::string_view wanted, std::span<const std::string_view> names) {
  constexpr std::size_t kMostShown = 3;
  constexpr std::size_t kLongestCompared = 256;
  constexpr std::size_t kMostEdits = 3;
  std::size_t least = std::min(wanted.size() / 2, kMostEdits);
  std::vector<std::string_view> nearest;
  for (const std::string_view name : names) {
    const std::size_t longer = std::max(name.size(), wanted.size());
    if (longer > kLongestCompared || longer - std::min(name.size(), wanted.size()) > least)
      continue;
    const std::size_t edits = edit_distance(wanted, name, NameMatch::kWhole);
    if (edits < least) nearest.clear();
    least = std::min(least, edits);
    if (edits == least) nearest.push_back(name);
  }
  std::ranges::sort(nearest);
  nearest.resize(std::min(nearest.size(), kMostShown));
  return nearest.empty() ? "" : concat("; did you mean `", join(nearest, "` or `"), "`?");
}

}  // namespace unkern
