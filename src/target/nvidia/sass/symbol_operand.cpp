#include "target/nvidia/sass/symbol_operand.h"

#include "text/expression.h"
#include "text/line_reader.h"

namespace unkern::sass {
namespace {

constexpr std::int64_t kMostAddend = std::int64_t{1} << 32;

std::size_t find_ignoring_case(std::string_view text, std::string_view part) {
  const auto found = std::ranges::search(text, part, {}, to_upper, to_upper);
  return found.empty() ? std::string_view::npos : found.begin() - text.begin();
}

// A name, and any terms that are added to it or taken from it.
void read_sum(LineReader& line, SymbolOperand& operand) {
  operand.name = line.token("the name of a variable");
  const Names names;
  const Functions functions;
  for (bool subtracts = false; (subtracts = line.accept('-')) || line.accept('+');) {
    const char* at = line.at();
    ExpressionReader reader(line.take_rest(), names, functions);
    const auto term = reader.term();
    if (!term) reader.blame_failure();
    if (*term < -kMostAddend || *term > kMostAddend) blame(at, "this is too far from the variable");
    operand.addend += subtracts ? -*term : *term;
    line = LineReader(trim(reader.rest()));
  }
}

std::optional<SymbolOperand> find_half(std::string_view text) {
  const std::size_t start = text.find("32@");
  if (start == std::string_view::npos) return {};
  LineReader line(text.substr(start + 3));
  SymbolOperand operand{SymbolOperand::Kind::kLowHalf};
  if (line.accept("hi")) {
    operand.kind = SymbolOperand::Kind::kHighHalf;
  } else if (!line.accept("lo")) {
    blame(line.at(), "expected `32@lo(NAME)` or `32@hi(NAME)`");
  }
  line.expect('(');
  const bool is_nested = line.accept('(');  // as nvdisasm prints a sum
  read_sum(line, operand);
  if (is_nested) line.expect(')');
  line.expect(')');
  operand.text = {&text[start], line.at()};
  return operand;
}

std::optional<SymbolOperand> find_constant(std::string_view text,
                                           std::span<const isa::RegisterClass> registers) {
  const std::size_t start = find_ignoring_case(text, "c[");
  if (start == std::string_view::npos) return {};
  LineReader line(trim(text.substr(start + 2)));
  if (!line.at_number() || line.number() != kVariableBank || !line.accept(']') || !line.accept('['))
    return {};
  const auto is_at_value = [&] {
    std::vector<isa::Token> tokens;
    isa::lex({line.at(), text.data() + text.size()}, registers, isa::Spaces::kDrop, tokens);
    return tokens.empty() || isa::is_value(tokens[0].kind) || tokens[0].is(']') ||
           tokens[0].is('-');
  };
  if (line.done() || line.at_number()) return {};
  if (is_at_value()) {
    line.token("a register");
    if (!line.accept('+') || is_at_value()) return {};
  }
  SymbolOperand operand{SymbolOperand::Kind::kConstant};
  read_sum(line, operand);
  operand.text = {operand.name.data(), line.at()};
  return operand;
}

}  // namespace

std::optional<SymbolOperand> find_symbol_operand(std::string_view text,
                                                 std::span<const isa::RegisterClass> registers) {
  const auto half = find_half(text);
  return half ? half : find_constant(text, registers);
}

}  // namespace unkern::sass
