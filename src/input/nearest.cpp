#include "input/nearest.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <tuple>

#include "support/parallel.h"
#include "support/spelling.h"
#include "support/text.h"

namespace unkern::input {
namespace {

constexpr std::size_t kSuggestions = 5;

// Template names run to thousands of characters, and comparing costs the product of two lengths.
constexpr std::size_t kMaxWanted = 64;
constexpr std::size_t kMaxCompared = 256;

/// Ordered by distance, then shortest first.
using Ranking = std::set<std::tuple<std::size_t, std::size_t, std::string>>;

void trim(Ranking& ranking) {
  while (ranking.size() > kSuggestions) ranking.erase(std::prev(ranking.end()));
}

std::string folded(std::string_view text, std::size_t limit) {
  std::string result;
  for (const unsigned char c : text.substr(0, limit)) {
    if (c != '*') result += static_cast<char>(std::tolower(c));
  }
  return result;
}

Ranking rank(const Module& module, std::string_view wanted) {
  const std::string key = folded(wanted, kMaxWanted);
  Ranking ranking;
  for (const Kernel& kernel : module.kernels()) {
    std::string name = wanted.starts_with("_Z") ? std::string(kernel.name) : kernel.demangled();
    const std::size_t length = name.size();
    const std::size_t edits = edit_distance(key, folded(name, kMaxCompared), NameMatch::kPart);
    ranking.emplace(edits, length, std::move(name));
    trim(ranking);
  }
  return ranking;
}

}  // namespace

std::vector<std::string> nearest_names(const Binary& binary, std::span<const Image* const> images,
                                       std::string_view wanted, unsigned threads) {
  const OrderedLoop loop(images.size(), threads);
  std::vector<Ranking> rankings(loop.slots());
  Ranking best;
  loop.run(
      [&](std::size_t task, std::size_t /*worker*/, std::size_t slot) {
        rankings[slot].clear();
        if (!is_machine_code(images[task]->kind)) return;
        try {
          rankings[slot] = rank(binary.open(images[task]->index), wanted);
        } catch (const Error&) {
          // A corrupt image has no names to offer, and was reported when it was first opened.
        }
      },
      [&](std::size_t /*task*/, std::size_t slot) {
        best.merge(rankings[slot]);
        trim(best);
      });

  std::vector<std::string> names;
  for (const auto& [edits, length, name] : best) names.push_back(printable(name));
  return names;
}

}  // namespace unkern::input
