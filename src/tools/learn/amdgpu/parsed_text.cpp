#include "tools/learn/amdgpu/parsed_text.h"

#include <span>

#include "support/strings.h"
#include "support/text.h"
#include "target/amdgpu/gcn/lexer.h"

namespace unkern::gcn::learn {
namespace {

/// `vmcnt(0) lgkmcnt(0)` and `instid0(A) | instid1(B)` are one operand.
bool continues(std::string_view piece, std::string_view rest) {
  const std::string_view next = rest.substr(0, rest.find_first_of(" :,"));
  return piece.ends_with(" |") ||
         (piece.ends_with(')') && (next == "|" || next.find('(') != std::string_view::npos));
}

std::string_view take_piece(std::string_view& text) {
  std::size_t size = 0;
  for (int depth = 0; size < text.size(); ++size) {
    const char c = text[size];
    depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
    if (depth != 0) continue;
    if (c == ',' || (c == ' ' && !continues(text.substr(0, size), text.substr(size + 1)))) break;
  }
  const std::string_view piece = text.substr(0, size);
  text.remove_prefix(size);
  return piece;
}

/// For the first piece of a text without commas.
bool is_modifier(std::string_view piece) {
  const Token token = lex_one(piece);
  return token.kind() == TokenKind::kSetting ||
         (token.kind() == TokenKind::kName && token.is_plain() && !is_register_name(piece) &&
          piece.find_first_of("(U") == std::string_view::npos);
}

}  // namespace

ParsedText::ParsedText(const Answer& answer) : size(answer.size) {
  std::string_view text = answer.text;
  mnemonic = take_until(text, ' ');
  operands.reserve(4);
  std::size_t operand_count = 0;
  Separator separator = text.starts_with(' ') ? Separator::kTwoBlanks : Separator::kBlank;
  while (!(text = trim(text)).empty()) {
    const std::string_view piece = take_piece(text);
    if (piece.starts_with('[')) {
      for (const std::string_view item : unkern::split(piece.substr(1, piece.size() - 2), ','))
        operands.push_back({std::string(trim(item)), separator, true});
    } else {
      operands.push_back({std::string(piece), separator});
    }
    if (piece == "::") put(mnemonic, "::", take_piece(text = trim(text)));
    if (separator == Separator::kComma || (operands.size() == 1 && !is_modifier(piece)))
      operand_count = operands.size();
    separator = text.starts_with(',') ? Separator::kComma : Separator::kBlank;
    if (separator == Separator::kComma) text.remove_prefix(1);
  }
  for (Piece& piece : std::span(operands).subspan(operand_count))
    modifiers.push_back(std::move(piece.text));
  operands.resize(operand_count);
}

}  // namespace unkern::gcn::learn
