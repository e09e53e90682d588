#include "target/nvidia/sass/legacy_spellings.h"

#include "support/strings.h"
#include "support/text.h"
#include "target/nvidia/isa/decoder.h"

namespace unkern::sass {
namespace {

using isa::Token;
using isa::TokenKind;

std::vector<Token> tokens_of(const isa::Table& table, std::string_view text) {
  std::vector<Token> tokens;
  isa::lex(text, table.registers(), isa::Spaces::kDrop, tokens);
  return tokens;
}

// SR_TID.X is number 33 and SR_TID.Y 34, which shows where the number goes.
std::optional<std::string> special_register(const isa::Table& table, std::uint64_t number) {
  isa::Encoder encoder(table);
  const auto x = encoder.encode(tokens_of(table, "S2R R0, SR_TID.X"), 0);
  const auto y = encoder.encode(tokens_of(table, "S2R R0, SR_TID.Y"), 0);
  if (!x || !y || number > 0xff) return {};
  const isa::Word one = isa::lowest_bit(x->word ^ y->word);
  const auto text = isa::vendor_text(table, isa::blend(x->word, 0xff * one, number * one), 0);
  return text ? std::optional(text->substr(text->rfind(' ') + 1)) : std::nullopt;
}

// SR_Tid_X, SR33 and RECT.
std::string newer_name(const isa::Table& table, std::string name) {
  std::ranges::transform(name, name.begin(), to_upper);
  if (name == "RECT") return "2D";
  if (!name.starts_with("SR")) return name;
  if (const auto number = parse_number(name.substr(2)))
    return special_register(table, *number).value_or(name);
  if (name.ends_with("_X") || name.ends_with("_Y") || name.ends_with("_Z")) name.end()[-2] = '.';
  return name;
}

// Those names, and |c| [0x0] [0x20] for |c[0x0][0x20]|.
std::string with_newer_names(const isa::Table& table, std::string_view text) {
  std::vector<Token> tokens;
  isa::lex(text, table.registers(), isa::Spaces::kKeep, tokens);
  std::string result;
  for (const Token& token : tokens) {
    const std::string own(token.text);
    result += token.kind == TokenKind::kName && result.find(',') != std::string::npos
                  ? newer_name(table, own)
                  : own;
  }
  if (const std::size_t bar = result.find("|C|"); bar != std::string::npos) {
    const std::size_t close = result.find(']', result.find(']', bar) + 1);
    if (close != std::string::npos) result.insert(close + 1, "|").erase(bar + 2, 1);
  }
  return result;
}

// A float as its bits, of which a short field has the top 20; or an integer of the other sign.
std::vector<std::string> newer_numbers(const isa::Table& table, const Token& mnemonic,
                                       const Token& number) {
  std::vector<std::string> texts;
  const unsigned width = mnemonic.text.find("32") != std::string_view::npos ? 32 : 20;
  const std::uint64_t all = (std::uint64_t{1} << width) - 1;
  if (number.magnitude > (number.negative ? all / 2 + 1 : all)) return texts;
  const std::uint64_t bits = number.value() & all;
  if (bits > all / 2)
    texts.push_back(number.negative ? concat(Hex{bits}) : concat("-", Hex{all + 1 - bits}));

  const char kind = to_upper(mnemonic.text[0]);
  const bool converts = mnemonic.text.size() == 3 && mnemonic.text[1] == '2';
  if ((kind == 'F' || kind == 'D') && !converts && table.find_mnemonic(mnemonic.key) != nullptr) {
    isa::Field field{.notation = kind == 'D' ? isa::Notation::kF64 : isa::Notation::kF32};
    for (unsigned i = 0; i < width; ++i) field.add_bit(i, (kind == 'D' ? 64 : 32) - width + i);
    std::array<char, isa::kMaxFieldText> buffer{};
    texts.emplace_back(buffer.data(),
                       field.write(buffer.data(), bits, 0, isa::Fidelity::kLossless));
  }
  return texts;
}

}  // namespace

std::vector<std::string> newer_spellings(const isa::Table& table, std::string_view text) {
  const std::string renamed = with_newer_names(table, text);
  std::vector<std::string> spellings = {renamed};
  const std::vector<Token> tokens = tokens_of(table, renamed);
  const auto mnemonic = std::ranges::find(tokens, TokenKind::kName, &Token::kind);
  for (auto token = mnemonic; token != tokens.end(); ++token) {
    if (!token->is_hex() || (token + 1 != tokens.end() && token[1].is(']'))) continue;
    for (const std::string& number : newer_numbers(table, *mnemonic, *token)) {
      spellings.push_back(std::string(renamed).replace(token->text.data() - renamed.data(),
                                                       token->text.size(), number));
    }
  }
  return spellings;
}

}  // namespace unkern::sass
