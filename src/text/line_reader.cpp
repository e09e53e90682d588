#include "text/line_reader.h"

#include <algorithm>

#include "support/hex_digits.h"
#include "support/spelling.h"
#include "support/strings.h"

namespace unkern {

void LineReader::skip(std::size_t size) {
  rest_.remove_prefix(size);
  while (!rest_.empty() && is_blank(rest_.front())) rest_.remove_prefix(1);
}

void LineReader::expect_end() const {
  if (!done() && rest_ != ";") blame(at(), "expected the end of the line");
}

bool LineReader::accept_whole(std::string_view keyword) {
  const bool found = starts_with_name(rest_, keyword);
  if (found) skip(keyword.size());
  return found;
}

bool LineReader::accept(char mark) {
  const bool found = rest_.starts_with(mark);
  if (found) skip(1);
  return found;
}

void LineReader::expect(char mark) {
  if (!accept(mark)) blame(at(), "expected `", std::string(1, mark), "`");
}

bool LineReader::at_number() const {
  return !done() && (is_digit(rest_.front()) || rest_.front() == '-');
}

std::uint64_t LineReader::number(unsigned bits) {
  const char* start = at();
  const bool negative = accept('-');
  const std::string_view digits = peek();
  const auto magnitude = parse_unsigned(digits);
  if (!magnitude) blame(start, "expected a number");
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - bits);
  if (*magnitude > (negative ? all / 2 + 1 : all))
    blame(start, "this does not fit in ", bits, " bits");
  skip(digits.size());
  return (negative ? -*magnitude : *magnitude) & all;
}

std::uint32_t LineReader::unsigned_number(std::uint32_t most) {
  const char* start = at();
  const std::uint64_t value = number();
  if (value > most) blame(start, "expected a number from 0 to ", most);
  return value;
}

std::uint64_t LineReader::digest() {
  const auto value = parse_number(peek(), 16);
  if (!value) blame(at(), "expected a digest of 16 hexadecimal digits");
  skip(peek().size());
  return *value;
}

std::string_view LineReader::token(std::string_view what) {
  const std::string_view text = peek();
  if (text.empty()) blame(at(), "expected ", what);
  skip(text.size());
  return text;
}

std::string_view LineReader::target() {
  const std::string_view text = rest_.substr(0, rest_.find_first_of(" \t;,"));
  if (text.empty()) blame(at(), "expected an architecture");
  skip(text.size());
  return text;
}

ir::SymbolName LineReader::symbol() {
  const char* start = at();
  if (accept('#')) return {unsigned_number(~0U), start};
  return {name(), start};
}

void LineReader::read_fields(std::span<std::uint8_t> header, std::span<const HeaderField> fields) {
  while (!done()) {
    const auto field =
        std::ranges::find_if(fields, [&](const HeaderField& f) { return accept(f.name); });
    if (field == fields.end()) {
      std::vector<std::string_view> names;
      for (const HeaderField& known : fields) names.push_back(known.name);
      blame(at(), "expected one of ", join(names, ", "));
    }
    expect('=');
    const auto named = std::ranges::find_if(
        field->names, [&](const NamedValue& value) { return accept(value.name); });
    const std::uint64_t value = (named != field->names.end() ? named->value : number(field->bits))
                                << field->first_bit % 8;
    for (unsigned i = 0; 8 * i < field->bits; ++i)
      header[field->first_bit / 8 + i] |= value >> 8 * i;
  }
}

void LineReader::read_hex(Buffer& out) {
  std::size_t size = out.size();
  out.resize(size + rest_.size() / 2);
  // A copy, since writing bytes might otherwise change the reader.
  for (LineReader line = *this; !line.done(); line.skip(2)) {
    const unsigned high = hex_value(line.rest_[0]);
    const unsigned low = line.rest_.size() >= 2 ? hex_value(line.rest_[1]) : 16;
    if ((high | low) >= 16) blame(line.at(), "expected two hexadecimal digits");
    out[size++] = high << 4 | low;
  }
  out.resize(size);
  take_rest();
}

}  // namespace unkern
