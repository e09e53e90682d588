// All of a vendor's registers, numbered in one row.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace unkern::ir {

using Register = std::uint16_t;

struct RegisterFile {
  std::string_view name;  // the prefix of its numbers, or the whole name if it has one register
  Register first;
  std::uint16_t count;
  bool is_general = false;  // one of those that a kernel asks for a number of
  bool is_listed = true;    // among the live ones

  constexpr bool has(Register id) const { return static_cast<unsigned>(id - first) < count; }
};

class RegisterSet {
 public:
  static constexpr Register kSize = 704;

  bool contains(Register id) const { return (words_[id / 64] >> id % 64 & 1) != 0; }
  bool meets(Register first, unsigned count) const {
    for (unsigned i = 0; i < count; ++i) {
      if (contains(first + i)) return true;
    }
    return false;
  }
  unsigned count(const RegisterFile& file) const {
    unsigned sum = 0;
    for (unsigned at = file.first, end = at + file.count; at < end; at = (at | 63) + 1)
      sum += std::popcount(words_[at / 64] >> at % 64 << (end - at < 64 ? 64 - (end - at) : 0));
    return sum;
  }
  /// The first from `id` on that is in the set, or that is not; `end` if none before it is.
  unsigned next(bool is_in, unsigned id, unsigned end) const {
    for (; id < end; id = (id | 63) + 1) {
      const std::uint64_t rest = (is_in ? words_[id / 64] : ~words_[id / 64]) >> id % 64;
      if (rest != 0) return std::min(end, id + std::countr_zero(rest));
    }
    return end;
  }
  template <typename Visitor>
  void for_each(Visitor visit) const {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      for (std::uint64_t rest = words_[i]; rest != 0; rest &= rest - 1)
        visit(static_cast<Register>(64 * i + std::countr_zero(rest)));
    }
  }

  void insert(Register first, unsigned count = 1) {
    for (unsigned id = first; id < first + count; ++id)
      words_[id / 64] |= std::uint64_t{1} << id % 64;
  }
  void erase(Register first, unsigned count = 1) {
    for (unsigned id = first; id < first + count; ++id)
      words_[id / 64] &= ~(std::uint64_t{1} << id % 64);
  }
  RegisterSet& operator|=(const RegisterSet& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
    return *this;
  }
  RegisterSet& operator&=(const RegisterSet& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
    return *this;
  }
  RegisterSet& operator-=(const RegisterSet& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] &= ~other.words_[i];
    return *this;
  }
  bool operator==(const RegisterSet&) const = default;

  friend RegisterSet operator|(RegisterSet one, const RegisterSet& other) { return one |= other; }
  friend RegisterSet operator&(RegisterSet one, const RegisterSet& other) { return one &= other; }
  friend RegisterSet operator-(RegisterSet one, const RegisterSet& other) { return one -= other; }
  /// One past the last of these registers that is in the set, counted from `first`.
  unsigned extent(Register first, unsigned count) const {
    while (count != 0 && !contains(first + count - 1)) --count;
    return count;
  }

 private:
  std::array<std::uint64_t, kSize / 64> words_{};
};

/// The most counters that a vendor has for slow instructions.
inline constexpr unsigned kCounters = 8;

/// What a processor has.
struct Machine {
  std::span<const RegisterFile> files;
  std::array<std::string_view, kCounters> counters;
  /// Whether a signal also vouches for all that came before it in its queue, and any one of an
  /// instruction's signals is enough. If not, each of them must be waited for.
  bool shares_signals = false;

  const RegisterFile& file_of(Register id) const;
  std::string name_of(Register id) const;
  /// Of those that are listed, one by one.
  std::vector<std::string> names_of(const RegisterSet& set) const;
  unsigned count_general(const RegisterSet& set) const;
};

}  // namespace unkern::ir
