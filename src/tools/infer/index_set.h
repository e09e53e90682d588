#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace unkern::infer {

/// Some of the numbers below a size, such as the indices of a cluster's shapes.
class IndexSet {
 public:
  explicit IndexSet(std::size_t size) : words_((size + 63) / 64) {}

  void insert(std::size_t index) { words_[index / 64] |= std::uint64_t{1} << index % 64; }
  void add(const IndexSet& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
  }
  bool contains(std::size_t index) const { return (words_[index / 64] >> index % 64 & 1) != 0; }
  std::size_t size() const { return common(*this); }

  std::size_t common(const IndexSet& other) const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < words_.size(); ++i)
      count += std::popcount(words_[i] & other.words_[i]);
    return count;
  }
  bool meets(const IndexSet& other) const {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      if ((words_[i] & other.words_[i]) != 0) return true;
    }
    return false;
  }
  IndexSet operator&(const IndexSet& other) const {
    IndexSet result = *this;
    for (std::size_t i = 0; i < words_.size(); ++i) result.words_[i] &= other.words_[i];
    return result;
  }
  IndexSet operator-(const IndexSet& other) const {
    IndexSet result = *this;
    for (std::size_t i = 0; i < words_.size(); ++i) result.words_[i] &= ~other.words_[i];
    return result;
  }

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace unkern::infer
