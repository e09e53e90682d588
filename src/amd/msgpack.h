// MessagePack, as far as metadata uses it. Values are views of their bytes, and a changed value is
// new bytes, so whatever is left alone keeps its encoding and its order.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace unkern::amd::msgpack {

enum class Kind : std::uint8_t { kNil, kBool, kUnsigned, kNegative, kString, kArray, kMap, kOther };

/// What a value starts with.
struct Head {
  Kind kind;
  std::uint64_t number;  // the value itself, or a count of bytes, items or pairs
  std::size_t size;      // of the head, without those
};

/// Throws Error, as does all that follows, if the bytes are cut short.
Head read_head(Bytes bytes, std::size_t offset);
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

  /// This value with other bytes for one that lies within it.
  Buffer replacing(const Value& part, Bytes with) const;
  /// This map with that value for the key. A new key comes last.
  Buffer with(std::string_view key, Bytes value) const;

 private:
  Head head_;
  Bytes bytes_;
};

Buffer number(std::uint64_t value);
Buffer string(std::string_view text);
Buffer array(const std::vector<Buffer>& items);
Buffer empty_map();

}  // namespace unkern::amd::msgpack
