#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>

namespace unkern {

/// Growing text that printers write into through a bare pointer: one capacity check a line,
/// and no zero-filling.
class TextBuffer {
 public:
  /// Makes room for `n` more bytes, uninitialised, and returns the end of the text.
  char* reserve(std::size_t n) {
    if (n > capacity_ - size_) [[unlikely]] {
      grow(n);
    }
    return data_.get() + size_;
  }

  /// Takes what was written between reserve()'s result and `new_end` into the text.
  void commit(char* new_end) { size_ = static_cast<std::size_t>(new_end - data_.get()); }

  void append(std::string_view text) {
    commit(std::copy(text.begin(), text.end(), reserve(text.size())));
  }

  std::string_view view() const { return {data_.get(), size_}; }
  std::size_t size() const { return size_; }

  /// Keeps the memory.
  void clear() { size_ = 0; }
  void truncate(std::size_t size) { size_ = std::min(size, size_); }

 private:
  [[gnu::noinline]] void grow(std::size_t n) {
    const std::size_t capacity = std::max({size_ + n, 2 * capacity_, std::size_t{4096}});
    auto data = std::make_unique_for_overwrite<char[]>(capacity);
    std::copy_n(data_.get(), size_, data.get());
    data_ = std::move(data);
    capacity_ = capacity;
  }

  std::unique_ptr<char[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace unkern
