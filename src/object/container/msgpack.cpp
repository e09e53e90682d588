#include "object/container/msgpack.h"

#include "support/fail.h"

namespace unkern::container::msgpack {
namespace {

constexpr std::uint8_t kNil[] = {0xc0};
constexpr std::uint8_t kFalse = 0xc2;

/// The marks from `first` on hold a number in `bits` of their own, or `width` bytes follow.
struct Encoding {
  std::uint8_t first;
  Kind kind;
  std::uint8_t bits;
  std::uint8_t width;
};

// Each kind's shortest comes first.
constexpr Encoding kEncodings[] = {
    {0x00, Kind::kUnsigned, 7, 0}, {0xcc, Kind::kUnsigned, 0, 1}, {0xcd, Kind::kUnsigned, 0, 2},
    {0xce, Kind::kUnsigned, 0, 4}, {0xcf, Kind::kUnsigned, 0, 8}, {0xe0, Kind::kNegative, 5, 0},
    {0xd0, Kind::kNegative, 0, 1}, {0xd1, Kind::kNegative, 0, 2}, {0xd2, Kind::kNegative, 0, 4},
    {0xd3, Kind::kNegative, 0, 8}, {0xa0, Kind::kString, 5, 0},   {0xd9, Kind::kString, 0, 1},
    {0xda, Kind::kString, 0, 2},   {0xdb, Kind::kString, 0, 4},   {0x90, Kind::kArray, 4, 0},
    {0xdc, Kind::kArray, 0, 2},    {0xdd, Kind::kArray, 0, 4},    {0x80, Kind::kMap, 4, 0},
    {0xde, Kind::kMap, 0, 2},      {0xdf, Kind::kMap, 0, 4},      {kNil[0], Kind::kNil, 0, 0},
    {kFalse, Kind::kBool, 1, 0},   {0xc4, Kind::kOther, 0, 1},    {0xc5, Kind::kOther, 0, 2},
    {0xc6, Kind::kOther, 0, 4},
};
constexpr std::uint8_t kFloat = 0xca;
constexpr std::uint8_t kDouble = 0xcb;

constexpr auto kEncodingOfMark = [] {
  std::array<const Encoding*, 256> table{};
  for (const Encoding& encoding : kEncodings)
    std::fill_n(&table[encoding.first], 1U << encoding.bits, &encoding);
  return table;
}();

}  // namespace

// Iterative, so that no depth of nesting can overflow the stack.
void Cursor::skip() {
  std::size_t at = at_;
  for (std::uint64_t pending = 1; pending > 0; --pending) {
    const Head head = read_head(bytes_, at);
    at += head.size;
    if (head.kind == Kind::kString || head.kind == Kind::kOther) at += head.number;
    if (head.kind == Kind::kArray) pending += head.number;
    if (head.kind == Kind::kMap) pending += 2 * head.number;
  }
  at_ += slice(bytes_, at_, at - at_, "MessagePack").size();
}

Head read_long_head(Bytes bytes, std::size_t offset) {
  const auto mark = read_at<std::uint8_t>(bytes, offset, "MessagePack");
  const Encoding* encoding = kEncodingOfMark[mark];
  if (encoding == nullptr) {
    if (mark != kFloat && mark != kDouble)
      fail("MessagePack at ", Hex{offset}, ": unknown type ", Hex{mark});
    return {Kind::kOther, mark == kFloat ? sizeof(float) : sizeof(double), 1};
  }
  Head head{encoding->kind, std::uint64_t{mark} - encoding->first, 1U + encoding->width};
  for (const std::uint8_t byte : slice(bytes, offset + 1, encoding->width, "MessagePack"))
    head.number = head.number << 8 | byte;
  if (head.kind != Kind::kNegative) return head;
  const unsigned spare = 64 - 8 * std::max<unsigned>(encoding->width, 1);
  const auto value =
      static_cast<std::int64_t>((encoding->width == 0 ? mark : head.number) << spare) >> spare;
  return {value < 0 ? Kind::kNegative : Kind::kUnsigned, static_cast<std::uint64_t>(value),
          head.size};
}

void append_head(Buffer& out, Kind kind, std::uint64_t number) {
  const bool negative = kind == Kind::kNegative;
  const auto needed = static_cast<unsigned>(std::bit_width(negative ? ~number : number));
  for (const Encoding& encoding : kEncodings) {
    const unsigned room = encoding.width == 0 ? encoding.bits : 8 * encoding.width - negative;
    if (encoding.kind != kind || needed > room) continue;
    out.push_back(encoding.first | (number & ((1U << encoding.bits) - 1)));
    for (unsigned i = encoding.width; i-- > 0;) out.push_back(number >> 8 * i);
    return;
  }
  fail(number, " is too much for MessagePack");
}

void append_string(Buffer& out, std::string_view text) {
  append_head(out, Kind::kString, text.size());
  append(out, as_bytes(text));
}

Value::Value() : head_{Kind::kNil, 0, 1}, bytes_(kNil) {}

Value::Value(Bytes bytes) : Value(Cursor(bytes).value()) {}

std::uint64_t Value::number() const {
  return kind() == Kind::kUnsigned || kind() == Kind::kBool ? head_.number : 0;
}

std::string_view Value::text() const {
  return kind() == Kind::kString ? as_text(bytes_.subspan(head_.size)) : "";
}

std::vector<Value> Value::items() const {
  std::vector<Value> items;
  if (kind() != Kind::kArray && kind() != Kind::kMap) return items;
  items.reserve(head_.number * (kind() == Kind::kMap ? 2 : 1));
  for (Cursor in(bytes_, head_.size); in.offset() < bytes_.size();) items.push_back(in.value());
  return items;
}

Value Value::operator[](std::string_view key) const {
  if (kind() != Kind::kMap) return {};
  for (Cursor in(bytes_, head_.size); in.offset() < bytes_.size(); in.skip()) {
    if (in.value().text() == key) return in.value();
  }
  return {};
}

Buffer Value::with(std::string_view key, Bytes value) const {
  if (const Bytes old = (*this)[key].bytes_; old.data() != kNil) {
    Buffer result(bytes_.data(), old.data());
    append(result, value);
    append(result, {old.end(), bytes_.end()});
    return result;
  }
  Buffer result = head(Kind::kMap, head_.number + 1);
  append(result, bytes_.subspan(head_.size));
  append_string(result, key);
  append(result, value);
  return result;
}

Buffer head(Kind kind, std::uint64_t number) {
  Buffer bytes;
  append_head(bytes, kind, number);
  return bytes;
}

Buffer string(std::string_view text) {
  Buffer bytes;
  append_string(bytes, text);
  return bytes;
}

Buffer array(const std::vector<Buffer>& items) {
  Buffer bytes = head(Kind::kArray, items.size());
  for (const Buffer& item : items) append(bytes, item);
  return bytes;
}

}  // namespace unkern::container::msgpack
