#include "support/common_items.h"

#include <algorithm>
#include <unordered_map>

namespace unkern {
namespace {

using IndexPair = std::pair<std::size_t, std::size_t>;

constexpr std::size_t kLargestTable = 1 << 22;

/// How many items the rests of two sequences have in common. It looks only at the paths that leave
/// at most `slack` items of the shorter one unmatched, and may say too few of the others.
class Lengths {
 public:
  Lengths(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b, std::size_t slack)
      : shorter_(std::min(a.size(), b.size())),
        behind_(a.size() - shorter_ + slack),
        width_(std::min(behind_ + b.size() - shorter_ + slack + 1, b.size())),
        cells_((a.size() + 1) * width_) {
    const Lengths& length = *this;
    for (std::size_t i = a.size(); i-- > 0;) {
      const std::size_t first = first_in_row(i);
      for (std::size_t j = std::min(first + width_, b.size()); j-- > first;) {
        cells_[i * width_ + j - first] =
            a[i] == b[j] ? length(i + 1, j + 1) + 1 : std::max(length(i + 1, j), length(i, j + 1));
      }
    }
  }

  std::uint16_t operator()(std::size_t i, std::size_t j) const {
    const std::size_t column = j - first_in_row(i);
    return column < width_ ? cells_[i * width_ + column] : 0;
  }
  std::size_t unmatched() const { return shorter_ - (*this)(0, 0); }

 private:
  std::size_t first_in_row(std::size_t i) const { return i - std::min(i, behind_); }

  std::size_t shorter_;
  std::size_t behind_;  // how far j may lag behind i
  std::size_t width_;
  std::vector<std::uint16_t> cells_;
};

class Matcher {
 public:
  Matcher(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b) : a_(a), b_(b) {}

  std::vector<IndexPair> run() && {
    match({0, 0}, {a_.size(), b_.size()});
    std::ranges::sort(matches_);
    return std::move(matches_);
  }

 private:
  void match(IndexPair from, IndexPair to) {
    const auto has_room = [&] { return from.first < to.first && from.second < to.second; };
    while (has_room() && a_[from.first] == b_[from.second])
      matches_.emplace_back(from.first++, from.second++);
    while (has_room() && a_[to.first - 1] == b_[to.second - 1])
      matches_.emplace_back(--to.first, --to.second);
    if (!has_room() || match_if_only_added(from, to)) return;
    if ((to.first - from.first) * (to.second - from.second) <= kLargestTable)
      return match_exactly(from, to);

    std::vector<IndexPair> anchors = rising(unique_in_both(from, to));
    if (anchors.empty()) {
      const IndexPair middle{(from.first + to.first) / 2, (from.second + to.second) / 2};
      match(from, middle);
      return match(middle, to);
    }
    for (const IndexPair& anchor : anchors) {
      match(std::exchange(from, {anchor.first + 1, anchor.second + 1}), anchor);
      matches_.push_back(anchor);
    }
    match(from, to);
  }

  // Instrumented code has all that it had, and may have several times as much.
  bool match_if_only_added(IndexPair from, IndexPair to) {
    const std::size_t earlier = matches_.size();
    for (; from.first < to.first && to.second - from.second >= to.first - from.first;
         ++from.second) {
      if (a_[from.first] == b_[from.second]) matches_.emplace_back(from.first++, from.second);
    }
    if (from.first != to.first) matches_.resize(earlier);
    return from.first == to.first;
  }

  void match_exactly(IndexPair from, IndexPair to) {
    const auto a = a_.subspan(from.first, to.first - from.first);
    const auto b = b_.subspan(from.second, to.second - from.second);
    // Most edits are few, and then a narrow band holds every best path.
    std::size_t slack = 8;
    Lengths length(a, b, slack);
    while (length.unmatched() > slack) {
      slack = std::min(length.unmatched(), 8 * slack);
      length = Lengths(a, b, slack);
    }
    for (std::size_t i = 0, j = 0; i < a.size() && j < b.size();) {
      if (a[i] == b[j]) {
        matches_.emplace_back(from.first + i++, from.second + j++);
      } else {
        ++(length(i + 1, j) >= length(i, j + 1) ? i : j);
      }
    }
  }

  std::vector<IndexPair> unique_in_both(IndexPair from, IndexPair to) const {
    struct Count {
      std::size_t in_a = 0;
      std::size_t in_b = 0;
      std::size_t last_in_b = 0;
    };
    std::unordered_map<std::uint64_t, Count> counts;
    for (std::size_t i = from.first; i < to.first; ++i) ++counts[a_[i]].in_a;
    for (std::size_t j = from.second; j < to.second; ++j) {
      Count& count = counts[b_[j]];
      ++count.in_b;
      count.last_in_b = j;
    }
    std::vector<IndexPair> pairs;
    for (std::size_t i = from.first; i < to.first; ++i) {
      const Count& count = counts[a_[i]];
      if (count.in_a == 1 && count.in_b == 1) pairs.emplace_back(i, count.last_in_b);
    }
    return pairs;
  }

  // The longest subsequence that rises in its second items too.
  static std::vector<IndexPair> rising(const std::vector<IndexPair>& pairs) {
    std::vector<std::size_t> tails;
    std::vector<std::size_t> before(pairs.size());
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const auto place = std::ranges::lower_bound(tails, pairs[i].second, {},
                                                  [&](std::size_t k) { return pairs[k].second; });
      before[i] = place != tails.begin() ? place[-1] : i;
      (place != tails.end() ? *place : tails.emplace_back()) = i;
    }
    std::vector<IndexPair> longest(tails.size());
    for (std::size_t n = tails.size(), i = n != 0 ? tails.back() : 0; n-- > 0; i = before[i])
      longest[n] = pairs[i];
    return longest;
  }

  std::span<const std::uint64_t> a_;
  std::span<const std::uint64_t> b_;
  std::vector<IndexPair> matches_;
};

}  // namespace

std::vector<IndexPair> common_items(std::span<const std::uint64_t> a,
                                    std::span<const std::uint64_t> b) {
  return Matcher(a, b).run();
}

}  // namespace unkern
