#include "ir/parts.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/fail.h"

namespace unkern {

std::string_view to_string(OperandKind kind) {
  constexpr std::string_view kNames[] = {"register", "predicate", "integer", "float",
                                         "memory",   "constant",  "label",   "name"};
  return kNames[static_cast<std::size_t>(kind)];
}

namespace ir {
namespace {

std::string spell_integer(std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  return number < 0 ? concat("-", Hex{-bits}) : concat(Hex{bits});
}

// With a point, since AMD reads `2` as the integer.
std::string spell_float(double number) {
  if (std::isinf(number)) return number < 0 ? "-INF" : "+INF";
  char digits[32];
  const std::string text(digits, std::to_chars(digits, std::end(digits), number).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::pair<std::string_view, std::optional<unsigned>> split_register_name(std::string_view name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  unsigned number = 0;
  if (name == "m0" || digits == 0 ||
      std::from_chars(name.data() + digits, name.data() + name.size(), number).ec != std::errc())
    return {name, std::nullopt};
  return {name.substr(0, digits), number};
}

std::vector<std::string> RegisterRange::names() const {
  if (!first && count == 2) return {file + "_lo", file + "_hi"};
  std::vector<std::string> all(count, file);
  for (unsigned i = 0; first && i < count; ++i) put(all[i], *first + i);
  return all;
}

std::vector<std::string> Operand::register_names() const {
  std::vector<std::string> names;
  for (const RegisterRange& range : registers)
    std::ranges::move(range.names(), std::back_inserter(names));
  return names;
}

void Operand::move_registers(const std::vector<std::string>& firsts) {
  for (std::size_t i = registers.size(); i-- > 0;) {
    const RegisterRange& range = registers[i];
    if (firsts[i].empty()) continue;
    const auto [file, number] = split_register_name(firsts[i]);
    text.replace(range.span.start, range.span.size,
                 range.shows_count && number
                     ? concat(file, "[", *number, ":", *number + range.count - 1, "]")
                     : firsts[i]);
  }
}

void Operand::set_value(const OperandValue& fresh) {
  const auto* integer = std::get_if<std::int64_t>(&fresh);
  const auto* real = std::get_if<double>(&fresh);
  const auto* label = std::get_if<std::string>(&fresh);
  const bool is_number = kind == OperandKind::kInteger || kind == OperandKind::kFloat;
  const bool is_address = kind == OperandKind::kMemory || kind == OperandKind::kConstant;
  const auto* old = std::get_if<double>(&value);
  if (real != nullptr && old != nullptr && std::isnan(*real) && std::isnan(*old)) return;
  std::string spelling;
  if (is_number && (real != nullptr || (integer != nullptr && kind == OperandKind::kFloat))) {
    spelling = spell_float(real != nullptr ? *real : static_cast<double>(*integer));
  } else if ((is_number || is_address) && integer != nullptr) {
    spelling = concat(value_span.size == 0 ? "+" : "", spell_integer(*integer));
  } else if (kind == OperandKind::kLabel && label != nullptr) {
    spelling = *label;
  } else {
    fail("`", printable(text), "` is of the kind ", to_string(kind),
         ", and cannot have this value");
  }
  text.replace(value_span.start, value_span.size, spelling);
}

}  // namespace ir
}  // namespace unkern
