// Four in five of a library's instructions were met a moment before. A memo finds their size and
// their text by their bytes, without decoding them.
#pragma once

#include "target/amdgpu/gcn/printer.h"

namespace unkern::gcn {

/// One for each thread and style. It leaves to the caller what is raw, and what holds an address or
/// reads the program counter.
class Memo {
 public:
  /// Appends an instruction's text. False leaves that instruction to the caller too.
  using Print = std::function<bool(const Instruction&, TextBuffer&)>;

  Memo(const Decoder& decoder, Print print);

  /// Appends the text of the instruction that starts `code` and returns its size; or returns 0, if
  /// it is left to the caller. Knowing the `size` makes it quicker.
  [[gnu::always_inline]] unsigned print(Bytes code, TextBuffer& out, unsigned size = 0) {
    const Entry& entry = find(code, size);
    if (entry.text_size == 0) return 0;
    char* end = out.reserve(kStep + entry.text_size);
    const char* text = texts_.view().data() + entry.text;
    std::memcpy(end, text, kStep);
    if (entry.text_size > kStep) std::memcpy(end, text, entry.text_size);
    out.commit(end + entry.text_size);
    return size;
  }

  /// The source text of the branch that starts `code`, up to its target. Empty unless the branch is
  /// one dword, and the target ends its text.
  std::string_view branch(Bytes code, const Printer& printer);

 private:
  static constexpr unsigned kBits = 13;
  static constexpr unsigned kLongest = 12;
  static constexpr std::size_t kStep = 64;

  struct Key {
    std::uint64_t low = 0;
    std::uint32_t high = 0;
    std::uint32_t size = 0;

    Key() = default;
    Key(Bytes code, unsigned bytes) : size(bytes) {
      std::memcpy(&low, code.data(), sizeof low);
      std::memcpy(&high, code.data() + sizeof low, sizeof high);
      low &= ~std::uint64_t{0} >> (size == 4 ? 32 : 0);
      high &= -static_cast<std::uint32_t>(size == kLongest);
    }
    std::size_t place() const { return place_of(low + high); }
    bool operator==(const Key&) const = default;
  };

  struct Entry {
    Key key;
    std::uint32_t text = 0;
    std::uint32_t text_size = 0;
  };

  static std::size_t place_of(std::uint64_t bits) {
    return bits * 0x9e3779b97f4a7c15 >> (64 - kBits);
  }

  // The next instruction waits for this one's size, so that is guessed from a table which is small
  // enough for the first-level cache. The entry confirms it.
  [[gnu::always_inline]] const Entry& find(Bytes code, unsigned& size) {
    if (code.size() < kLongest) return kUnknown;
    std::uint32_t first = 0;
    std::memcpy(&first, code.data(), sizeof first);
    if (size == 0) size = sizes_[place_of(first)];
    const Key key(code, size);
    const Entry& entry = entries_[key.place()];
    if (entry.key == key) [[likely]]
      return entry;
    const Entry& fresh = add(code);
    sizes_[place_of(first)] = size = std::max(fresh.key.size, 4U);
    return fresh;
  }

  const Entry& add(Bytes code);

  static const Entry kUnknown;

  Decoder decoder_;
  Print print_;
  std::vector<std::uint8_t> sizes_;
  std::vector<Entry> entries_;
  TextBuffer texts_;
  std::array<std::pair<std::uint16_t, std::string>, 64> branches_;  // by all but the distance
};

}  // namespace unkern::gcn
