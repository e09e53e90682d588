#pragma once

#include "ir/function.h"
#include "text/header_fields.h"

namespace unkern {

/// Takes a directive's line apart from left to right. What is not as expected is blamed.
class LineReader {
 public:
  explicit LineReader(std::string_view line) : rest_(line) {}

  const char* at() const { return rest_.data(); }
  bool done() const { return rest_.empty(); }
  void expect_end() const;

  /// Takes the keyword, in any letter case, or the mark, if that comes next.
  bool accept(std::string_view keyword) {
    // Each line is tried against many, and the last letter rules out nearly all.
    if (rest_.size() < keyword.size() ||
        (!keyword.empty() && ((rest_[keyword.size() - 1] ^ keyword.back()) & 31) != 0))
      return false;
    return accept_whole(keyword);
  }
  bool accept(char mark);
  void expect(char mark);

  bool at_number() const;
  /// Decimal or hexadecimal, and no wider than `bits`. A negative one is taken in two's complement.
  std::uint64_t number(unsigned bits = 64);
  std::uint32_t unsigned_number(std::uint32_t most);
  std::uint64_t digest();

  /// Bare or in quotes, as it stands.
  std::string_view token(std::string_view what);
  std::string name() { return unquote_name(token("a name")); }
  /// Such as `sm_90a` or `gfx90a:xnack+`.
  std::string_view target();
  ir::SymbolName symbol();

  std::string_view take_rest() { return std::exchange(rest_, rest_.substr(rest_.size())); }
  /// The rest of the line, as `name=value` pairs.
  void read_fields(std::span<std::uint8_t> header, std::span<const HeaderField> fields);
  /// The rest of the line, as pairs of hexadecimal digits.
  void read_hex(Buffer& out);

 private:
  std::string_view peek() const { return rest_.substr(0, name_size(rest_)); }
  bool accept_whole(std::string_view keyword);
  void skip(std::size_t size);

  std::string_view rest_;
};

}  // namespace unkern
