// MessagePack, as far as AMD uses it. Values are views of their bytes, and a changed value is
// new bytes, so whatever is left alone keeps its encoding and its order.
#pragma once

#include <optional>
#include <utility>

#include "support/bytes.h"

namespace unkern::container::msgpack {

enum class Kind : std::uint8_t { kNil, kBool, kUnsigned, kNegative, kString, kArray, kMap, kOther };

/// What a value starts with.
struct Head {
  Kind kind;
  std::uint64_t number;  // the value itself, or a count of bytes, items or pairs
  std::size_t size;      // of the head, without those
};

Head read_long_head(Bytes bytes, std::size_t offset);

/// Throws Error, as does all that follows, if the bytes are cut short.
inline Head read_head(Bytes bytes, std::size_t offset) {
  const auto mark = read_at<std::uint8_t>(bytes, offset, "MessagePack");
  if (mark >> 5 == 0b101) return {Kind::kString, mark & 31U, 1};
  if (mark >> 7 == 0) return {Kind::kUnsigned, mark, 1};
  if (mark >> 4 == 0b1000) return {Kind::kMap, mark & 15U, 1};
  return read_long_head(bytes, offset);
}

/// In its shortest form.
void append_head(Buffer& out, Kind kind, std::uint64_t number);
void append_string(Buffer& out, std::string_view text);

class Value {
 public:
  /// Nil.
  Value();
  /// The value that `bytes` start with.
  explicit Value(Bytes bytes);

  Bytes bytes() const { return bytes_; }
  Kind kind() const { return head_.kind; }

  /// Zero and empty for values of other kinds.
  std::uint64_t number() const;
  std::string_view text() const;
  /// Of an array; or a map's keys and values in turn.
  std::vector<Value> items() const;
  /// Of a map. Nil if it lacks the key.
  Value operator[](std::string_view key) const;

  /// This map with that value for the key. A new key comes last.
  Buffer with(std::string_view key, Bytes value) const;

 private:
  friend class Cursor;
  Value(Head head, Bytes bytes) : head_(head), bytes_(bytes) {}

  Head head_;
  Bytes bytes_;
};

/// Reads forward. Each call takes one whole value, and makes nothing of one of another kind.
class Cursor {
 public:
  explicit Cursor(Bytes bytes, std::size_t offset = 0) : bytes_(bytes), at_(offset) {}

  std::size_t offset() const { return at_; }
  Value value_since(std::size_t start) const {
    return {read_head(bytes_, start), bytes_.subspan(start, at_ - start)};
  }

  void skip();
  Value value() {
    const std::size_t start = at_;
    skip();
    return value_since(start);
  }
  std::uint64_t number() { return open(Kind::kUnsigned); }
  std::string_view text() {
    const std::uint64_t size = open(Kind::kString);
    return as_text(slice(bytes_, std::exchange(at_, at_ + size), size, "string"));
  }

  /// `take` takes the item.
  template <typename Taker>
  void for_each_item(const Taker& take) {
    for (std::uint64_t count = open(Kind::kArray); count > 0; --count) take();
  }

  /// `take` gets the key, and may take the value.
  template <typename Taker>
  void for_each_key(const Taker& take) {
    for (std::uint64_t count = open(Kind::kMap); count > 0; --count) {
      const std::string_view key = text();
      const std::size_t start = at_;
      take(key);
      if (at_ == start) skip();
    }
  }

 private:
  std::uint64_t open(Kind kind) {
    const Head head = read_head(bytes_, at_);
    head.kind == kind ? void(at_ += head.size) : skip();
    return head.kind == kind ? head.number : 0;
  }

  Bytes bytes_;
  std::size_t at_;
};

/// All of a value that has nothing after its head.
Buffer head(Kind kind, std::uint64_t number);
inline Buffer number(std::uint64_t value) { return head(Kind::kUnsigned, value); }
inline Buffer empty_map() { return head(Kind::kMap, 0); }
Buffer string(std::string_view text);
Buffer array(const std::vector<Buffer>& items);

}  // namespace unkern::container::msgpack
