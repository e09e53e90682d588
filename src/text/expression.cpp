#include "text/expression.h"

#include <numeric>

#include "support/hex_digits.h"

namespace unkern {
namespace {

using Signed = std::int64_t;
using Unsigned = std::uint64_t;
using Value = ExpressionReader::Value;

constexpr unsigned kDeepestBracket = 64;
constexpr unsigned kSumPrecedence = 4;

struct Operator {
  std::string_view mark;
  unsigned precedence;
  Unsigned (*apply)(Unsigned, Unsigned);
};

template <typename Comparison>
Unsigned compare(Unsigned a, Unsigned b) {
  return Comparison()(static_cast<Signed>(a), static_cast<Signed>(b)) ? ~Unsigned{0} : 0;
}

template <typename Operation, typename Number = Unsigned>
Unsigned compute(Unsigned a, Unsigned b) {
  return Operation()(static_cast<Number>(a), static_cast<Number>(b));
}

// Unlike C, an assembler binds the bitwise operators more tightly than a sum. Longer marks come
// before those that they start with.
constexpr Operator kOperators[] = {{"+", kSumPrecedence, compute<std::plus<>>},
                                   {"-", kSumPrecedence, compute<std::minus<>>},
                                   {"*", 6, compute<std::multiplies<>>},
                                   {"/", 6, compute<std::divides<>, Signed>},
                                   {"%", 6, compute<std::modulus<>, Signed>},
                                   {"<<", 6, [](Unsigned a, Unsigned b) { return a << b; }},
                                   {">>", 6, [](Unsigned a, Unsigned b) { return a >> b; }},
                                   {"||", 1, compute<std::logical_or<>, bool>},
                                   {"&&", 2, compute<std::logical_and<>, bool>},
                                   {"==", 3, compare<std::equal_to<>>},
                                   {"!=", 3, compare<std::not_equal_to<>>},
                                   {"<>", 3, compare<std::not_equal_to<>>},
                                   {"<=", 3, compare<std::less_equal<>>},
                                   {">=", 3, compare<std::greater_equal<>>},
                                   {"<", 3, compare<std::less<>>},
                                   {">", 3, compare<std::greater<>>},
                                   {"|", 5, compute<std::bit_or<>>},
                                   {"&", 5, compute<std::bit_and<>>},
                                   {"^", 5, compute<std::bit_xor<>>},
                                   {"!", 5, [](Unsigned a, Unsigned b) { return a | ~b; }}};

const Operator* operator_at(std::string_view text) {
  static constexpr auto kStarts = character_table("+-*/%<>|&=!^");
  if (text.empty() || !kStarts[static_cast<unsigned char>(text[0])]) return nullptr;
  const auto* found = std::ranges::find_if(
      kOperators, [&](const Operator& one) { return text.starts_with(one.mark); });
  return found != std::end(kOperators) ? found : nullptr;
}

// C's suffixes mean nothing here.
std::string_view without_suffix(std::string_view number) {
  for (const char letter : {'L', 'L', 'U'}) {
    if (to_upper(number.back()) == letter) number.remove_suffix(1);
  }
  return number;
}

}  // namespace

Value ExpressionReader::expression() { return chain(0); }

Value ExpressionReader::term() { return chain(kSumPrecedence); }

Value ExpressionReader::whole() {
  const Value value = expression();
  return !value || trim(rest_).empty() ? value : fail_at(trim(rest_).data(), Failure::kSyntax);
}

// Takes the operators that bind more tightly than `precedence`.
Value ExpressionReader::chain(unsigned precedence) {
  Value left = factor();
  while (left) {
    const std::string_view next = trim(rest_);
    const Operator* found = operator_at(next);
    if (found == nullptr || found->precedence <= precedence) break;
    rest_.remove_prefix(next.data() + found->mark.size() - rest_.data());
    const Value right = chain(found->precedence);
    if (!right) return {};
    if ((found->mark == "/" || found->mark == "%") &&
        (*right == 0 || (*right == -1 && *left == INT64_MIN)))
      return fail_at(next.data(), Failure::kDivision);
    if ((found->mark == "<<" || found->mark == ">>") && static_cast<Unsigned>(*right) >= 64)
      return fail_at(next.data(), Failure::kShift);
    left = found->apply(*left, *right);
  }
  return left;
}

Value ExpressionReader::factor() {
  while (!rest_.empty() && is_blank(rest_[0])) rest_.remove_prefix(1);
  if (++depth_ > kDeepestBracket) return fail_at(rest_.data(), Failure::kDepth);
  const char sign = rest_.empty() ? '\0' : rest_[0];
  const bool is_signed = sign == '+' || sign == '-' || sign == '~' || sign == '!';
  rest_.remove_prefix(is_signed ? 1 : 0);
  const Value value = is_signed ? factor() : unsigned_factor();
  --depth_;
  if (!value || !is_signed || sign == '+') return value;
  const auto bits = static_cast<Unsigned>(*value);
  return sign == '-' ? -bits : sign == '~' ? ~bits : (bits == 0 ? 1 : 0);
}

Value ExpressionReader::unsigned_factor() {
  if (rest_.starts_with('\'')) return character();
  if (accept('(')) {
    const Value value = expression();
    return !value || accept(')') ? value : fail_at(rest_.data(), Failure::kSyntax);
  }
  const std::string_view name = rest_.substr(0, name_size(rest_));
  rest_.remove_prefix(name.size());
  if (name.empty()) return fail_at(name.data(), Failure::kSyntax);
  if (is_digit(name[0])) {
    const Value number = parse_integer(without_suffix(name));
    return number ? number : fail_at(name.data(), Failure::kSyntax);
  }
  // These are the names of a register file, and of a symbol whose address is relocated.
  if (rest_.starts_with('[') || rest_.starts_with('@'))
    return fail_at(rest_.data(), Failure::kSyntax);
  if (accept('(')) return call(name);
  const Value value =
      names_ ? names_(name[0] == '"' ? name.substr(1, name.size() - 2) : name) : std::nullopt;
  return value ? value : fail_at(name.data(), Failure::kUnknown);
}

Value ExpressionReader::character() {
  const std::size_t size = rest_.starts_with("'\\") ? 4 : 3;
  if (rest_.size() < size || rest_[size - 1] != '\'')
    return fail_at(rest_.data(), Failure::kSyntax);
  const char letter = rest_[size - 2];
  const std::size_t escape = size == 4 ? std::string_view("tnbfr").find(letter) : std::string::npos;
  rest_.remove_prefix(size);
  return escape != std::string::npos ? "\t\n\b\f\r"[escape] : letter;
}

Value ExpressionReader::call(std::string_view name) {
  std::vector<Signed> list;
  do {
    const Value value = expression();
    if (!value) return {};
    list.push_back(*value);
  } while (accept(','));
  if (!accept(')')) return fail_at(rest_.data(), Failure::kSyntax);
  if (name == "max") return std::ranges::max(list);
  if (name == "or") return std::reduce(list.begin(), list.end(), Signed{0}, std::bit_or());
  if (name == "alignto" && list.size() == 2) {
    const Unsigned unit = list[1];
    if (unit == 0) return fail_at(name.data(), Failure::kDivision);
    return (list[0] + unit - 1) / unit * unit;
  }
  const Value value = functions_ ? functions_(name, list) : std::nullopt;
  return value ? value : fail_at(name.data(), Failure::kUnknown);
}

bool ExpressionReader::accept(char mark) {
  const std::string_view next = trim(rest_);
  if (next.starts_with(mark)) rest_.remove_prefix(next.data() + 1 - rest_.data());
  return next.starts_with(mark);
}

Value ExpressionReader::fail_at(const char* at, Failure failure) {
  failed_at_ = at;
  failure_ = failure;
  return {};
}

void ExpressionReader::blame_failure() const {
  const std::string_view rest(failed_at_, rest_.data() + rest_.size());
  switch (failure_) {
    case Failure::kSyntax:
      blame(failed_at_, "expected an expression of integers and symbols");
    case Failure::kUnknown:
      blame(failed_at_, "`", rest.substr(0, name_size(rest)), "` has no value at this line");
    case Failure::kDivision:
      blame(failed_at_, "this divides by zero, or overflows");
    case Failure::kShift:
      blame(failed_at_, "a shift must be by 0 to 63 bits");
    default:
      blame(failed_at_, "an expression nests at most ", kDeepestBracket, " deep");
  }
}

Value evaluate(std::string_view text, const Names& names, const Functions& functions) {
  return ExpressionReader(text, names, functions).whole();
}

Value parse_integer(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text = trim(text.substr(1));
  unsigned radix = 10;
  if (text.size() > 1 && text[0] == '0') {
    radix = to_upper(text[1]) == 'X' ? 16 : to_upper(text[1]) == 'B' ? 2 : 8;
    text.remove_prefix(radix == 8 ? 0 : 2);
  }
  if (text.empty()) return std::nullopt;
  Unsigned value = 0;
  for (const char c : text) {
    const unsigned digit = hex_value(c);
    if (digit >= radix || __builtin_mul_overflow(value, radix, &value) ||
        __builtin_add_overflow(value, digit, &value)) {
      return std::nullopt;
    }
  }
  if (is_negative && value > Unsigned{1} << 63) return std::nullopt;
  return static_cast<Signed>(is_negative ? -value : value);
}

std::optional<double> parse_real(std::string_view text) {
  return text.find_first_of(".eE") != std::string_view::npos ? parse_number<double>(text)
                                                             : std::nullopt;
}

}  // namespace unkern
