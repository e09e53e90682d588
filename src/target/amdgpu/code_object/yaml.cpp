#include "target/amdgpu/code_object/yaml.h"

#include <yaml.h>

#include <map>

#include "support/digest.h"
#include "support/hex_digits.h"
#include "support/source.h"
#include "text/expression.h"

namespace unkern::amdgpu {
namespace {

using msgpack::Head;
using msgpack::Kind;

constexpr std::size_t kDeepest = 32;
constexpr std::size_t kLongestKey = 128;  // YAML limits a key that has no `?` before it

// YAML has only Unicode text, so a string with other bytes is written as digits under this tag.
constexpr std::string_view kHexTag = "!hex";

/// What an unquoted scalar stands for.
Head resolve(std::string_view text) {
  if (text.empty() || text == "~" || text == "null") return {Kind::kNil, 0};
  if (text == "true" || text == "false") return {Kind::kBool, text == "true" ? 1U : 0U};
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const bool hex = text.starts_with("0x");
  const auto number = parse_number(text.substr(hex ? 2 : 0), hex ? 16 : 10);
  if (!number || (negative && *number > std::uint64_t{1} << 63)) return {Kind::kString};
  return negative && *number != 0 ? Head{Kind::kNegative, -*number}
                                  : Head{Kind::kUnsigned, *number};
}

Head resolve_as_llvm(std::string_view text) {
  if (text == "true" || text == "false") return resolve(text);
  const auto number = parse_integer(text);
  if (!number) return {Kind::kString};
  const bool is_negative = *number != 0 && text.starts_with('-');
  return {is_negative ? Kind::kNegative : Kind::kUnsigned, static_cast<std::uint64_t>(*number)};
}

class Printer {
 public:
  Printer(Bytes bytes, TextBuffer& out) : bytes_(bytes), out_(out) {}

  bool print() && {
    put_block(take(), 0, false);
    return exact_;
  }

 private:
  Head take() {
    const Head head = msgpack::read_head(bytes_, at_);
    if (head.kind == Kind::kOther) {
      exact_ = false;
    } else if (head.size > 1) {
      shortest_.clear();
      msgpack::append_head(shortest_, head.kind, head.number);
      exact_ &= std::ranges::equal(shortest_, bytes_.subspan(at_, head.size));
    }
    at_ += head.size;
    return head;
  }

  static bool is_collection(const Head& head) {
    return head.kind == Kind::kArray || head.kind == Kind::kMap;
  }

  // Where the collection that has just been begun ends, if it holds only scalars.
  std::optional<std::size_t> flat_end(const Head& head) const {
    std::size_t at = at_;
    for (std::uint64_t i = head.number * (head.kind == Kind::kMap ? 2 : 1); i > 0; --i) {
      const Head item = msgpack::read_head(bytes_, at);
      if (is_collection(item) || item.kind == Kind::kOther) return {};
      at += item.size + (item.kind == Kind::kString ? item.number : 0);
    }
    return at;
  }

  // A line for each item. After a dash, the first is on the dash's line.
  void put_block(const Head& head, std::size_t depth, bool after_dash) {
    exact_ &= depth < kDeepest / 2;
    for (std::uint64_t i = 0; i < head.number && exact_; ++i) {
      if (i != 0 || !after_dash) out_.commit(std::fill_n(out_.reserve(2 * depth), 2 * depth, ' '));
      head.kind == Kind::kMap ? put_key() : out_.append("-");
      const Head item = take();
      const auto end = is_collection(item) ? flat_end(item) : std::nullopt;
      const bool is_nested = is_collection(item) && !end;
      out_.append(is_nested && head.kind == Kind::kMap ? "\n" : " ");
      if (is_nested) {
        put_block(item, depth + 1, head.kind == Kind::kArray);
      } else {
        end ? recall_flow(item, *end) : put_scalar(item);
        out_.append("\n");
      }
    }
  }

  // Most of all metadata is arguments, and a library has only a few hundred different ones.
  void recall_flow(const Head& head, std::size_t end) {
    struct Printed {
      std::string bytes;
      std::string text;
    };
    thread_local std::vector<Printed> printed(512);
    const Bytes bytes = bytes_.subspan(at_ - head.size, end - at_ + head.size);
    Printed& slot = printed[digest_of(bytes) % printed.size()];
    if (slot.bytes == as_text(bytes)) {
      at_ = end;
      return out_.append(slot.text);
    }
    const std::size_t start = out_.size();
    put_flow(head);
    if (exact_) slot = {std::string(as_text(bytes)), std::string(out_.view().substr(start))};
  }

  void put_flow(const Head& head) {
    out_.append(head.kind == Kind::kMap ? "{" : "[");
    for (std::uint64_t i = 0; i < head.number && exact_; ++i) {
      if (i != 0) out_.append(", ");
      if (head.kind == Kind::kMap) {
        put_key();
        out_.append(" ");
      }
      put_scalar(take());
    }
    out_.append(head.kind == Kind::kMap ? "}" : "]");
  }

  void put_key() {
    const Head key = take();
    exact_ &= !is_collection(key) && (key.kind != Kind::kString || key.number <= kLongestKey);
    put_scalar(key);
    out_.append(":");
  }

  void put_scalar(const Head& head) {
    if (head.kind == Kind::kNil) out_.append("null");
    if (head.kind == Kind::kBool) out_.append(head.number != 0 ? "true" : "false");
    if (head.kind == Kind::kUnsigned) put(out_, head.number);
    if (head.kind == Kind::kNegative) put(out_, "-", -head.number);
    if (head.kind != Kind::kString) return;
    put_string(as_text(slice(bytes_, at_, head.number, "string")));
    at_ += head.number;
  }

  void put_string(std::string_view text) {
    if (is_bare_name(text)) {
      const bool is_plain = !is_digit(text.front()) && !text.starts_with("..") &&
                            !text.starts_with(".end_") && text != "true" && text != "false" &&
                            text != "null";
      is_plain ? out_.append(text) : put(out_, "\"", text, "\"");
    } else if (std::ranges::none_of(text, [](unsigned char c) { return c >= 0x80; })) {
      out_.append(quote_name(text));
    } else {
      put(out_, kHexTag, " ");
      for (const std::uint8_t byte : as_bytes(text))
        out_.commit(write_hex(out_.reserve(16), byte, 2));
    }
  }

  Bytes bytes_;
  TextBuffer& out_;
  std::size_t at_ = 0;
  Buffer shortest_;
  bool exact_ = true;
};

std::string_view indentation_of(std::string_view text) {
  text = text.substr(0, text.find_first_not_of(" \t\r\n"));
  return text.substr(text.rfind('\n') + 1);
}

class Reader {
 public:
  Reader(std::string_view text, YamlRules rules)
      : text_(text), tidy_(tidy_yaml(text)), is_for_llvm_(rules == YamlRules::kLlvm) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, as_bytes(tidy_).data(), tidy_.size());
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Buffer read() {
    next();  // the stream's start
    if (next() != YAML_DOCUMENT_START_EVENT) blame(text_.data(), "expected YAML");
    next();
    read_value(0);
    next();  // the document's end
    if (next() != YAML_STREAM_END_EVENT) blame(at(event_.start_mark), "expected one YAML document");
    return std::move(out_);
  }

 private:
  const char* at(const yaml_mark_t& mark) const {
    std::string_view rest = text_;
    for (std::size_t line = 0; line < mark.line; ++line) take_any_line(rest);
    return rest.data() + std::min(indentation_of(text_).size() + mark.column, rest.size());
  }

  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0)
      blame(at(parser_.problem_mark), "YAML: ", parser_.problem ? parser_.problem : "no memory");
    return event_.type;
  }

  void read_value(std::size_t depth) {
    if (event_.type == YAML_SCALAR_EVENT) return read_scalar();
    if (event_.type == YAML_ALIAS_EVENT) blame(at(event_.start_mark), "metadata has no aliases");
    if (depth == kDeepest) blame(at(event_.start_mark), "this is nested too deeply");
    const bool is_map = event_.type == YAML_MAPPING_START_EVENT;
    const auto start = static_cast<std::ptrdiff_t>(out_.size());
    std::uint64_t count = 0;
    std::string last_key;
    bool is_sorted = true;
    for (; next() != (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT); ++count) {
      const std::size_t item = out_.size();
      read_value(depth + 1);
      if (!is_for_llvm_ || !is_map || count % 2 != 0) continue;
      const std::string_view key = msgpack::Value(Bytes(out_).subspan(item)).text();
      if (key.empty()) blame(at(event_.start_mark), "expected a string as the key");
      is_sorted &= key > last_key;
      last_key = key;
    }
    if (!is_sorted) sort_pairs(start);
    head_.clear();
    msgpack::append_head(head_, is_map ? Kind::kMap : Kind::kArray, is_map ? count / 2 : count);
    out_.insert(out_.begin() + start, head_.begin(), head_.end());
  }

  void sort_pairs(std::size_t start) {
    const Buffer written(out_.begin() + static_cast<std::ptrdiff_t>(start), out_.end());
    std::map<std::string_view, Bytes> pairs;
    for (msgpack::Cursor cursor(written); cursor.offset() < written.size();) {
      const std::size_t first = cursor.offset();
      const std::string_view key = cursor.text();
      cursor.skip();
      if (!pairs.emplace(key, Bytes(written).subspan(first, cursor.offset() - first)).second)
        blame(at(event_.start_mark), "the map that ends here has the key ", key, " twice");
    }
    out_.resize(start);
    for (const auto& [key, pair] : pairs) append(out_, pair);
  }

  Head resolve_for_llvm(std::string_view text, const char* tag) const {
    if (tag != nullptr && std::string_view(tag) == "!str") return {Kind::kString};
    const Head head = resolve_as_llvm(text);
    if (text.empty() || text.starts_with('+') || text.starts_with("0o") ||
        (head.kind == Kind::kString && parse_number<double>(text)))
      blame(at(event_.start_mark),
            "llvm-mc may take this for a kind of number that is not supported; write `!str` before "
            "a string");
    return head;
  }

  void read_scalar() {
    const auto& scalar = event_.data.scalar;
    const std::string_view text = as_text({scalar.value, scalar.length});
    if (scalar.tag != nullptr && reinterpret_cast<const char*>(scalar.tag) == kHexTag)
      return read_hex(text);
    const bool is_plain = scalar.style == YAML_PLAIN_SCALAR_STYLE && scalar.tag == nullptr;
    const Head head = is_for_llvm_
                          ? resolve_for_llvm(text, reinterpret_cast<const char*>(scalar.tag))
                      : is_plain ? resolve(text)
                                 : Head{Kind::kString};
    head.kind == Kind::kString ? msgpack::append_string(out_, text)
                               : msgpack::append_head(out_, head.kind, head.number);
  }

  void read_hex(std::string_view digits) {
    msgpack::append_head(out_, Kind::kString, digits.size() / 2);
    for (std::size_t i = 0; i < digits.size(); i += 2) {
      const auto byte = parse_number(digits.substr(i, 2), 16);
      if (!byte || digits.size() % 2 != 0)
        blame(at(event_.start_mark), "expected pairs of hexadecimal digits");
      out_.push_back(*byte);
    }
  }

  std::string_view text_;
  std::string tidy_;
  bool is_for_llvm_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  Buffer head_;
  Buffer out_;
};

}  // namespace

bool put_yaml(const msgpack::Value& map, TextBuffer& out) {
  if (map.kind() != Kind::kMap || map.bytes().size() == 1) return false;
  const std::size_t start = out.size();
  const bool exact = Printer(map.bytes(), out).print();
  if (!exact) out.truncate(start);
  return exact;
}

std::string tidy_yaml(std::string_view text) {
  const std::string_view indentation = indentation_of(text);
  std::string tidy;
  tidy.reserve(text.size() + 1);
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (line.starts_with(indentation)) line.remove_prefix(indentation.size());
    put(tidy, line.substr(0, line.find_last_not_of(" \t\r") + 1), "\n");
  }
  return tidy;
}

Buffer read_yaml(std::string_view text, YamlRules rules) { return Reader(text, rules).read(); }

}  // namespace unkern::amdgpu
