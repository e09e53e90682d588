#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <string_view>
#include <vector>

#include "isa/word.h"

namespace unkern::sass {

/// The words for some recent texts. Most lines of a program repeat an earlier one but for the prefix.
class LineMemo {
 public:
  struct Entry {
    isa::Word word = 0;
    std::uint32_t traits = 0;
    std::uint8_t size = 0;
    bool yield = false;
    std::array<char, 74> text{};

    bool holds(std::string_view wanted, bool wanted_yield) const {
      return yield == wanted_yield && std::string_view(text.data(), size) == wanted && size != 0;
    }
    void keep(std::string_view new_text, bool new_yield, isa::Word new_word, std::uint32_t new_traits) {
      if (new_text.size() > text.size()) return;
      *this = {new_word, new_traits, static_cast<std::uint8_t>(new_text.size()), new_yield};
      new_text.copy(text.data(), text.size());
    }
  };

  /// The only entry that may hold the text. It lasts until the next call.
  Entry& entry_for(std::string_view text, bool yield) {
    // It starts small, since touching a megabyte takes longer than assembling a short kernel.
    if (++look_ups_ > entries_.size() && entries_.size() < kMostEntries) entries_.assign(4 * entries_.size(), {});
    return entries_[(std::hash<std::string_view>{}(text) + (yield ? 1 : 0)) & (entries_.size() - 1)];
  }

 private:
  static constexpr std::size_t kMostEntries = 1 << 12;

  std::vector<Entry> entries_ = std::vector<Entry>(256);
  std::size_t look_ups_ = 0;
};

}  // namespace unkern::sass
