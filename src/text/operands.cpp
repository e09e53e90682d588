#include "text/operands.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "support/strings.h"
#include "support/text.h"

namespace unkern {
namespace {

constexpr auto kMayPartWords = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c : std::string_view("[](){},; \t\r")) table[c] = true;
  return table;
}();

// As in llvm-mc, whose numbers may be binary or octal.
std::optional<std::int64_t> read_integer(std::string_view text, bool is_llvms = false) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const int base = starts_ignoring_case(text, "0x")      ? 16
                   : !is_llvms || !text.starts_with('0') ? 10
                   : starts_ignoring_case(text, "0b")    ? 2
                                                         : 8;
  const auto bits = parse_number<std::uint64_t>(text.substr(base == 16 || base == 2 ? 2 : 0), base);
  return bits ? std::optional<std::int64_t>(is_negative ? -*bits : *bits) : std::nullopt;
}

std::optional<double> read_float(std::string_view text) {
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  if (text.starts_with("QNAN") || text.starts_with("-QNAN"))
    return std::numeric_limits<double>::quiet_NaN();
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

// The register that starts at `start`, with the range in brackets that may follow its file's name.
std::optional<ir::RegisterRange> read_register(const ir::Syntax& syntax, std::string_view text,
                                               std::size_t start, std::size_t end) {
  const std::string_view name = text.substr(start, end - start);
  for (const auto& [known, count] : syntax.named_registers) {
    if (equal_ignoring_case(known, name))
      return ir::RegisterRange{std::string(known), {}, count, {start, name.size()}, count > 1};
  }
  auto [prefix, first] = ir::split_register_name(name);
  std::optional<unsigned> last = first;
  const bool is_range = !first && text.substr(end).starts_with('[');
  if (is_range) {
    std::string_view numbers = text.substr(end + 1, text.find(']', end) - end - 1);
    end += numbers.size() + 2;
    first = parse_number<unsigned>(trim(take_until(numbers, ':')));
    last = numbers.empty() ? first : parse_number<unsigned>(trim(numbers));
  }
  for (const auto* files : {&syntax.register_files, &syntax.predicate_files}) {
    for (const std::string_view file : *files) {
      if (first && last >= first && equal_ignoring_case(file, prefix))
        return ir::RegisterRange{
            std::string(file), first, *last - *first + 1, {start, end - start}, is_range};
    }
  }
  return {};
}

void find_registers(const ir::Syntax& syntax, ir::Operand& operand) {
  const std::string_view text = operand.text;
  const auto is_in_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
  };
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::find_if_not(text.begin() + start, text.end(), is_in_word) - text.begin();
    if (end == start || (start != 0 && text[start - 1] == '.')) continue;
    if (auto range = read_register(syntax, text, start, end)) operand.registers.push_back(*range);
  }
}

// The number that ends the last brackets. Where there is none, the span is the place for one.
void find_offset(ir::Operand& operand) {
  const std::string_view text = operand.text;
  const std::size_t end = text.rfind(']');
  std::size_t start = text.find_last_of("[+", end) + 1;
  auto offset = read_integer(trim(text.substr(start, end - start)));
  if (!offset && text.rfind('-', end) + 1 > start) {
    start = text.rfind('-', end);
    offset = read_integer(text.substr(start, end - start));
    operand.text.insert(start++, "+");
    operand.value_span = {start, end + 1 - start};
  } else {
    operand.value_span = offset ? ir::Span{start, end - start} : ir::Span{end, 0};
  }
  operand.value = offset.value_or(0);
}

}  // namespace

std::string_view take_word(std::string_view& text) {
  std::size_t size = 0;
  for (int depth = 0; size < text.size(); ++size) {
    const char c = text[size];
    if (!kMayPartWords[static_cast<unsigned char>(c)]) continue;
    depth += (c == '[' || c == '(' || c == '{') - (c == ']' || c == ')' || c == '}');
    if (depth <= 0 && (c == ',' || c == ';' || is_blank(c))) break;
  }
  const std::string_view word = text.substr(0, size);
  text = trim(text.substr(size));
  return word;
}

bool take_separator(std::string_view& text) {
  if (!text.starts_with(',') && !text.starts_with(';')) return false;
  text = trim(text.substr(1));
  return true;
}

std::string_view take_operation(std::string_view& text) {
  if (text.starts_with('@')) take_word(text);
  return take_word(text);
}

bool starts_ignoring_case(std::string_view word, std::string_view start) {
  return equal_ignoring_case(word.substr(0, start.size()), start);
}

void extend(std::string_view& words, std::string_view word) {
  words = {words.empty() ? word.data() : words.data(), word.data() + word.size()};
}

std::string_view guard_in(std::string_view text) {
  return text.starts_with('@') ? take_word(text).substr(1) : std::string_view();
}

std::string_view mnemonic_in(std::string_view text) {
  const std::string_view operation = take_operation(text);
  return operation.substr(0, operation.find('.', 1));
}

ir::Operand parse_operand(const ir::Syntax& syntax, std::string_view text) {
  ir::Operand operand{.text = std::string(text), .value_span = {0, text.size()}};
  if (text.find_first_of("@\"") != std::string_view::npos) return operand;  // a symbol
  find_registers(syntax, operand);
  const std::string_view bare = text.substr(std::min(text.find_first_not_of("-|~"), text.size()));
  if (const auto integer = read_integer(text, syntax.lines.has_remarks)) {
    operand.kind = OperandKind::kInteger;
    operand.value = *integer;
  } else if (const auto real = read_float(text)) {
    operand.kind = OperandKind::kFloat;
    operand.value = *real;
  } else if (syntax.has_dotted_modifiers && text.find(']') != std::string_view::npos) {
    const bool is_constant = starts_ignoring_case(bare, "c[") || starts_ignoring_case(bare, "cx[");
    operand.kind = is_constant ? OperandKind::kConstant : OperandKind::kMemory;
    find_offset(operand);
  } else if (!operand.registers.empty()) {
    const std::string& file = operand.registers[0].file;
    const bool is_predicate =
        std::ranges::count(syntax.predicate_files, file) != 0 || file.ends_with("PT");
    operand.kind = is_predicate ? OperandKind::kPredicate : OperandKind::kRegister;
  }
  return operand;
}

ir::Parts parse_parts(const ir::Syntax& syntax, std::string_view text) {
  const ir::Words words = syntax.split(text);
  ir::Parts parts{.opcode = std::string(mnemonic_in(text)),
                  .hidden_bits = std::string(words.hidden_bits),
                  .relocations = std::string(words.relocations)};
  if (text.starts_with('@')) parts.guard = parse_operand(syntax, guard_in(text));
  const char* end = nullptr;
  for (const std::string_view word : words.operands) {
    parts.operands.push_back(parse_operand(syntax, word));
    parts.operands.back().separator = end != nullptr ? std::string(end, word.data()) : " ";
    end = word.data() + word.size();
  }
  // The second opcode of a dual instruction is in the separator before its operands.
  for (const std::string_view word : words.modifiers) {
    if (syntax.has_dotted_modifiers || end == nullptr || word.data() > end ||
        word.data() < words.operands[0].data())
      parts.modifiers.emplace_back(word);
  }
  return parts;
}

std::string print_parts(const ir::Syntax& syntax, const ir::Parts& parts) {
  std::string text = parts.guard ? concat("@", parts.guard->text, " ") : "";
  const auto put_modifiers = [&](std::string_view separator) {
    for (const std::string& modifier : parts.modifiers) put(text, separator, modifier);
  };
  text += parts.opcode;
  if (syntax.has_dotted_modifiers) put_modifiers(".");
  for (const ir::Operand& operand : parts.operands) put(text, operand.separator, operand.text);
  if (!syntax.has_dotted_modifiers) put_modifiers(" ");
  for (const std::string* remark : {&parts.hidden_bits, &parts.relocations})
    put(text, remark->empty() ? "" : " ", *remark);
  return syntax.has_dotted_modifiers ? text + " ;" : text;
}

}  // namespace unkern
