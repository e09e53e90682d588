#include "target/amdgpu/gcn/expression.h"

#include "support/text.h"
#include "target/amdgpu/gcn/lexer.h"

namespace unkern::gcn {
namespace {

using Value = std::optional<std::uint64_t>;

constexpr unsigned kDeepest = 64;

// Unlike C, an assembler binds the bitwise operators more tightly than a sum.
constexpr std::string_view kLevels[] = {"+-", "|&^", "*/%<>"};

Value combine(char mark, std::uint64_t a, std::uint64_t b) {
  const auto dividend = static_cast<std::int64_t>(a);
  const auto divisor = static_cast<std::int64_t>(b);
  switch (mark) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '|':
      return a | b;
    case '&':
      return a & b;
    case '^':
      return a ^ b;
    case '*':
      return a * b;
    case '<':
    case '>':
      return b < 64 ? Value(mark == '<' ? a << b : a >> b) : std::nullopt;
    default:
      if (divisor == 0 || (divisor == -1 && dividend == INT64_MIN)) return {};
      return mark == '/' ? dividend / divisor : dividend % divisor;
  }
}

class ExpressionParser {
 public:
  ExpressionParser(std::string_view text, const Names& names) : rest_(trim(text)), names_(names) {}

  Value whole() {
    const Value value = chain(0, 0);
    return rest_.empty() ? value : std::nullopt;
  }

 private:
  bool accept(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_ = trim(rest_.substr(1));
    return true;
  }

  Value chain(std::size_t level, unsigned depth) {
    if (level == std::size(kLevels)) return operand(depth + 1);
    Value left = chain(level + 1, depth);
    while (left && !rest_.empty() && kLevels[level].find(rest_[0]) != std::string_view::npos) {
      const char mark = rest_[0];
      accept(mark);
      if ((mark == '<' || mark == '>') && !accept(mark)) return {};
      const Value right = chain(level + 1, depth);
      left = right ? combine(mark, *left, *right) : right;
    }
    return left;
  }

  Value operand(unsigned depth) {
    if (depth > kDeepest) return {};
    for (const char mark : {'+', '-', '~', '!'}) {
      if (!accept(mark)) continue;
      const Value value = operand(depth + 1);
      if (!value || mark == '+') return value;
      return mark == '-' ? -*value : mark == '~' ? ~*value : (*value == 0 ? 1 : 0);
    }
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, is_in_bare_name));
    rest_ = trim(rest_.substr(name.size()));
    if ((name.empty() || name == "max") && accept('(')) return bracket(!name.empty(), depth);
    if (const auto number = parse_integer(name)) return number;
    return names_ ? names_(name) : std::nullopt;
  }

  Value bracket(bool is_list, unsigned depth) {
    Value most = chain(0, depth);
    while (most && is_list && accept(',')) {
      const Value next = chain(0, depth);
      most = next ? Value(std::max<std::int64_t>(*most, *next)) : next;
    }
    return accept(')') ? most : std::nullopt;
  }

  std::string_view rest_;
  const Names& names_;
};

}  // namespace

std::optional<std::int64_t> evaluate(std::string_view text, const Names& names) {
  return ExpressionParser(text, names).whole();
}

}  // namespace unkern::gcn
