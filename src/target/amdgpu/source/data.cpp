#include "target/amdgpu/source/data.h"

#include <cmath>

#include "support/hex_digits.h"
#include "target/amdgpu/code_object/code_object.h"

namespace unkern::amdgpu::source {
namespace {

struct DataDirective {
  enum class Kind : std::uint8_t { kInteger, kReal, kString, kSpace, kFill };

  std::string_view name;
  Kind kind;
  unsigned size = 0;  // of an item; for a string, of the zero behind it
};

const DataDirective* take_data_directive(LineReader& line) {
  using enum DataDirective::Kind;
  static constexpr DataDirective kAll[] = {
      {".long", kInteger, 4},  {".byte", kInteger, 1},  {".short", kInteger, 2},
      {".quad", kInteger, 8},  {".int", kInteger, 4},   {".2byte", kInteger, 2},
      {".4byte", kInteger, 4}, {".8byte", kInteger, 8}, {".float", kReal, 4},
      {".single", kReal, 4},   {".double", kReal, 8},   {".ascii", kString},
      {".asciz", kString, 1},  {".string", kString, 1}, {".zero", kSpace},
      {".space", kSpace},      {".skip", kSpace},       {".fill", kFill}};
  const auto* found = std::ranges::find_if(kAll, [&](auto& one) { return line.accept(one.name); });
  return found != std::end(kAll) ? found : nullptr;
}

template <typename Real>
void append_real(std::string_view text, Buffer& bytes) {
  const auto real = parse_number<Real>(text.substr(text.starts_with('+') ? 1 : 0));
  if (!real || std::isnan(*real)) blame(text.data(), "expected a decimal that this type holds");
  append(bytes, bytes_of(*real));
}

std::uint32_t take_pattern(LineReader& line, const Scope& scope) {
  const char* at = line.at();
  const auto number = scope.number(take_operand(line));
  if (!number) blame(at, "expected a number");
  return *number;
}

// ".fill COUNT, SIZE, VALUE" or ".space COUNT, VALUE". The value has 32 bits at most.
void read_repeated(LineReader& line, const Scope& scope, bool has_size, std::uint64_t room,
                   Buffer& bytes) {
  const char* at = line.at();
  const std::uint64_t count = scope.take_count(line, room);
  const std::uint64_t size = has_size && line.accept(',') ? scope.take_count(line, 8) : 1;
  const std::uint64_t value = line.accept(',') ? take_pattern(line, scope) : 0;
  if (count * size > room) blame(at, "there is room for only ", room, " more bytes of data");
  const std::size_t start = bytes.size();
  bytes.resize(start + count * size);
  for (std::size_t i = start; value != 0 && i < bytes.size(); i += size)
    std::memcpy(&bytes[i], &value, size);
}

// Takes what follows a backslash.
char take_escape(std::string_view& rest) {
  constexpr std::string_view kLetters = "bfnrt\"\\";
  constexpr std::string_view kMeanings = "\b\f\n\r\t\"\\";
  const char* at = rest.data();
  if (const std::size_t index = kLetters.find(rest[0]); index != std::string_view::npos) {
    rest.remove_prefix(1);
    return kMeanings[index];
  }
  const bool is_hex = to_upper(rest[0]) == 'X';
  rest.remove_prefix(is_hex ? 1 : 0);
  const unsigned radix = is_hex ? 16 : 8;
  unsigned value = 0;
  unsigned digits = 0;
  for (; !rest.empty() && hex_value(rest[0]) < radix && (is_hex || digits < 3); ++digits) {
    value = value * radix + hex_value(rest[0]);
    rest.remove_prefix(1);
  }
  if (digits == 0 || (!is_hex && value > 0xff)) blame(at - 1, "there is no such escape");
  return static_cast<char>(value);
}

}  // namespace

void Postponed::write(Buffer& bytes, std::int64_t number) const {
  // llvm-mc cuts a literal to size.
  if (size < 8 && !is_literal && number >> 8 * size != 0 && number >> (8 * size - 1) != -1)
    blame(text.data(), "this does not fit in ", counted(size, "byte"));
  std::memcpy(&bytes.at(offset), &number, size);
}

bool is_data(LineReader line) { return take_data_directive(line) != nullptr; }

bool read_data(LineReader& line, const Scope& scope, std::uint64_t most, Buffer& bytes,
               std::vector<Postponed>& postponed) {
  using enum DataDirective::Kind;
  const DataDirective* directive = take_data_directive(line);
  if (directive == nullptr) return false;
  const auto [name, kind, size] = *directive;
  if (kind == kSpace || kind == kFill) {
    read_repeated(line, scope, kind == kFill, most - std::min(bytes.size(), most), bytes);
    return true;
  }
  for (bool is_due = !line.done(); is_due; is_due = line.accept(',')) {
    if (kind == kString) {
      append(bytes, as_bytes(read_string(line).append(size, '\0')));
    } else if (const std::string_view text = take_operand(line); kind == kReal) {
      size == 4 ? append_real<float>(text, bytes) : append_real<double>(text, bytes);
    } else {
      const Postponed item{text, bytes.size(), size, bytes.size()};
      bytes.resize(bytes.size() + size);
      const auto number = scope.number(text);
      number ? item.write(bytes, *number) : postponed.push_back(item);
    }
  }
  return true;
}

std::string read_string(LineReader& line) {
  const std::string_view token = line.token("a string in quotes");
  if (!token.starts_with('"')) blame(token.data(), "expected a string in quotes");
  std::string text;
  for (std::string_view rest = symbol_name(token); !rest.empty();) {
    const char c = rest[0];
    rest.remove_prefix(1);
    text += c == '\\' ? take_escape(rest) : c;
  }
  return text;
}

std::uint64_t Alignment::padding_at(std::uint64_t offset) const {
  const std::uint64_t padding = align_up(offset, size) - offset;
  return padding <= most ? padding : 0;
}

void Alignment::pad(Buffer& bytes, std::uint64_t start, bool is_code) const {
  std::uint64_t padding = padding_at(start + bytes.size());
  if (padding % fill_size != 0) blame(at, "the padding is no whole number of these items");
  const bool has_nops = is_code && !fill && fill_size == 1;
  const std::uint32_t value = has_nops ? kNop : fill.value_or(0);
  const unsigned step = has_nops ? sizeof kNop : fill_size;
  bytes.resize(bytes.size() + padding % step);
  for (; padding >= step; padding -= step) append(bytes, bytes_of(value).first(step));
}

std::optional<Alignment> read_alignment(LineReader& line, const Scope& scope) {
  constexpr std::pair<std::string_view, unsigned> kFillSizes[] = {
      {".p2align", 1}, {".p2alignw", 2}, {".p2alignl", 4}, {".align", 1},
      {".balign", 1},  {".balignw", 2},  {".balignl", 4}};
  Alignment alignment{line.at()};
  const auto* found =
      std::ranges::find_if(kFillSizes, [&](auto& one) { return line.accept(one.first); });
  if (found == std::end(kFillSizes)) return {};
  alignment.fill_size = found->second;
  const char* at = line.at();
  alignment.size =
      found->first.starts_with(".p2")
          ? 1U << scope.take_count(line, Alignment::kMostBits)
          : std::max<std::uint64_t>(scope.take_count(line, 1U << Alignment::kMostBits), 1);
  if (!std::has_single_bit(alignment.size)) blame(at, "expected a power of two");
  if (line.accept(',') && !LineReader(line).accept(',')) alignment.fill = take_pattern(line, scope);
  if (line.accept(',')) alignment.most = scope.take_count(line, ~0U);
  return alignment;
}

}  // namespace unkern::amdgpu::source
