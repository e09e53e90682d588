#include "target/amdgpu/gcn/lexer.h"

#include "support/source.h"

namespace unkern::gcn {
namespace {

// No table has it, so it stands for a number that only a literal can hold.
constexpr std::uint64_t kTooLarge = std::uint64_t{1} << 50;

constexpr auto kMayEndToken = character_table(" \t,:()[]{}|\"");

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!equal_ignoring_case(text.substr(0, prefix.size()), prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_wrapper(std::string_view& text, std::string_view opening) {
  if (!text.ends_with(')') || !take_prefix(text, opening)) return false;
  text = trim(text.substr(0, text.size() - 1));
  return true;
}

// Takes up to four digits. False if there is none.
bool take_index(const char*& at, const char* end, unsigned& index) {
  const char* start = at;
  for (index = 0; at != end && is_digit(*at) && at - start < 4; ++at)
    index = 10 * index + (*at - '0');
  return at != start;
}

// Between brackets a leading zero means octal, and that is left to be worked out.
bool take_bound(const char*& at, const char* end, unsigned& index) {
  const char* start = at;
  return take_index(at, end, index) && (*start != '0' || at == start + 1);
}

bool take(const char*& at, const char* end, char wanted) {
  const char* next = at;
  while (next != end && is_blank(*next)) ++next;
  if (next == end || *next != wanted) return false;
  for (at = next + 1; wanted != ']' && at != end && is_blank(*at);) ++at;
  return true;
}

// Takes `v7`, `v7.h` or `s[4:5]`, and `[vcc_lo, vcc_hi]` is `vcc`. Returns 0, which is no key, if
// there is no register.
[[gnu::always_inline]] inline Key take_register(const char*& at, const char* end) {
  const char letter = *at++ | 0x20;
  TokenKind kind = letter == 'v' ? TokenKind::kVgpr : TokenKind::kSgpr;
  if (letter != 'v' && letter != 's') {
    std::string_view rest(at - 1, end);
    kind = letter == 'a' ? TokenKind::kAgpr : TokenKind::kTtmp;
    if (!take_prefix(rest, "ttmp") && !take_prefix(rest, "acc") && !take_prefix(rest, "a"))
      return 0;
    at = rest.data();
  }
  unsigned first = 0;
  unsigned last = 0;
  if (take_index(at, end, first)) {
    last = first;
  } else {
    if (at == end || *at != '[' || !take(at, end, '[') || !take_bound(at, end, first)) return 0;
    last = first;
    if (take(at, end, ':') && !take_bound(at, end, last)) return 0;
    if (!take(at, end, ']') || last - first >= 64) return 0;
  }
  Half half = Half::kWhole;
  if (end - at >= 2 && *at == '.' && ((at[1] | 0x20) == 'l' || (at[1] | 0x20) == 'h')) {
    half = (at[1] | 0x20) == 'l' ? Half::kLow : Half::kHigh;
    at += 2;
  }
  return register_key(kind, first, last - first + 1, half);
}

std::optional<std::int64_t> parse_digit_list(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  std::int64_t list = 0;
  text = text.substr(1, text.size() - 2);
  for (unsigned shift = 0; !text.empty(); shift += 3) {
    const auto item = parse_integer(trim(take_until(text, ',')));
    if (!item || *item < 0 || *item > 7 || shift == 24) return std::nullopt;
    list |= *item << shift;
  }
  return list;
}

bool starts_expression(std::string_view text) {
  return !text.empty() &&
         (is_digit(text[0]) || std::string_view("(+-~!").find(text[0]) != std::string_view::npos);
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  const auto number = parse_integer(text);
  return number || !starts_expression(text) ? number : evaluate(text);
}

// `v[4+2:4+3]`
Key worked_out_register(std::string_view text) {
  if (!text.ends_with(']')) return 0;
  std::string_view range = text.substr(0, text.size() - 1);
  const std::string_view file = take_until(range, '[');
  const auto first = evaluate(take_until(range, ':'));
  const auto last = range.empty() ? first : evaluate(range);
  if (!first || !last) return 0;
  const std::string plain = concat(file, "[", *first, ":", *last, "]");
  const char* at = plain.data();
  return take_register(at, at + plain.size());
}

bool read_setting(Token& token) {
  const auto size = std::ranges::find_if_not(token.core, is_in_bare_name) - token.core.begin();
  const std::string_view rest = trim(token.core.substr(size));
  if (size == 0 || !rest.starts_with(':')) return false;
  token.name = name_key(token.core.substr(0, size));
  token.core = trim(rest.substr(1));
  token.is_list = token.core.starts_with('[');
  const auto number = token.is_list ? parse_digit_list(token.core) : integer_in(token.core);
  token.has_number = number.has_value();
  token.number = number.value_or(0);
  const std::uint64_t value = number ? 2 * token.number + token.is_list : name_key(token.core);
  token.key =
      make_key(TokenKind::kSetting, (token.name * kKeyMultiplier + value) * kKeyMultiplier >> 8);
  return true;
}

bool read_number(Token& token) {
  if (const auto integer = integer_in(token.core)) {
    set_number(token, *integer);
  } else if (const auto real = parse_real(token.core)) {
    set_number(token, *real);
  } else {
    return false;
  }
  return token.has_number = true;
}

bool starts_number(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text = trim(text.substr(1));
  return starts_expression(text) || text.starts_with('.');
}

// Whether it is a name that an expression may start with.
bool is_symbol(std::string_view word) {
  const Token token = lex_one(word);
  return token.kind() == TokenKind::kName && token.is_plain() && !is_register_name(word) &&
         word.find_first_of("([|") == std::string_view::npos;
}

// Whether a token goes on behind a blank, as in `offset: 4` and `table + 8`.
bool goes_on(std::string_view token, std::string_view after, Checking checking) {
  // Outside a number, a bar is that of an absolute value, or stands between two fields.
  const std::string_view value = token.substr(name_size(token));
  const bool is_number = starts_number(value.starts_with(':') ? value.substr(1) : token);
  const std::string_view operators = is_number ? ":+*/%&^<>@|" : ":+*/&<>@";
  const char before = token.back();
  if (after.empty() || after.starts_with("::")) return false;
  // A minus subtracts from an integer or a symbol. Behind a register or a float it is a sign.
  if (after.starts_with('-') && checking == Checking::kChecked) {
    const std::string_view word = token.substr(0, token.find_first_of(" \t"));
    if (is_number ? lex_one(word).kind() != TokenKind::kFloat : is_symbol(word)) return true;
  }
  return before == '-' || operators.find(before) != std::string_view::npos ||
         (operators.find(after[0]) != std::string_view::npos &&
          (after[0] != '|' || after.starts_with("| "))) ||
         after.starts_with("- ");
}

const char* end_of_token(const char* start, const char* end, Checking checking) {
  int depth = 0;
  bool in_bars = false;
  for (const char* at = start; at != end; ++at) {
    if (!kMayEndToken[static_cast<unsigned char>(*at)]) continue;
    if (*at == '"') at += quoted_size({at, end}) - 1;
    if (*at == '(' || *at == '[' || *at == '{') ++depth;
    if (*at == ')' || *at == ']' || *at == '}') --depth;
    if (*at == '|' && depth == 0) in_bars = at == start || (at == start + 1 && *start == '-');
    if (depth > 0) continue;
    if (*at == ',' || std::string_view(at, end).starts_with("::")) return at;
    if (is_blank(*at) && !in_bars) {
      const std::string_view after = trim({at, end});
      if (!goes_on({start, at}, after, checking)) return at;
      at = after.data() - 1;
    }
  }
  return end;
}

// `[s4, s5]` is `s[4:5]`. Returns 0 unless they are single registers in a row.
Key joined(std::span<const Token> list) {
  if (list.size() == 2 && list[0].is_plain() && list[1].is_plain() &&
      is_register_name(list[0].core)) {
    const std::string_view whole = list[0].core.substr(0, list[0].core.rfind('_'));
    const bool are_halves = list[0].key == name_key(concat(whole, "_lo")) &&
                            list[1].key == name_key(concat(whole, "_hi"));
    return are_halves ? name_key(whole) : 0;
  }
  if (list.empty() || list.size() > 64 || !is_register(list[0].key)) return 0;
  const TokenKind kind = list[0].kind();
  const unsigned first = first_register(list[0].key);
  for (unsigned i = 0; i < list.size(); ++i) {
    if (!list[i].is_plain() || list[i].key != register_key(kind, first + i, 1, Half::kWhole))
      return 0;
  }
  return register_key(kind, first, list.size(), Half::kWhole);
}

}  // namespace

bool is_register_name(std::string_view name) {
  constexpr std::string_view kStems[] = {"vcc",
                                         "vccz",
                                         "exec",
                                         "execz",
                                         "m0",
                                         "null",
                                         "off",
                                         "scc",
                                         "tba",
                                         "tma",
                                         "flat_scratch",
                                         "xnack_mask",
                                         "lds_direct",
                                         "shared_base",
                                         "shared_limit",
                                         "private_base",
                                         "private_limit",
                                         "pops_exiting_wave_id",
                                         "flat_scratch_base"};
  const auto is = equal_ignoring_case;
  if (name.size() > 4 && is(name.substr(0, 4), "src_")) name.remove_prefix(4);
  if (const auto end = name.substr(name.size() - std::min<std::size_t>(name.size(), 3));
      is(end, "_lo") || is(end, "_hi")) {
    name.remove_suffix(3);
  }
  return std::ranges::any_of(kStems, [&](std::string_view stem) { return is(stem, name); });
}

void set_number(Token& token, std::int64_t integer) {
  token.number = integer;
  const bool is_small = integer >= INT32_MIN && integer <= UINT32_MAX;
  token.key = make_key(TokenKind::kInteger, is_small ? integer : kTooLarge);
}

void set_number(Token& token, double real) {
  token.number = std::bit_cast<std::int64_t>(real);
  const auto* same = std::ranges::find(kInlineFloats, real, &InlineFloat::value);
  token.key = make_key(TokenKind::kFloat, same - kInlineFloats);
}

Token lex_one(std::string_view text) {
  Token token{.text = text, .core = text};
  std::string_view& core = token.core;
  if (core.starts_with('-') && !starts_number(core)) {
    token.negated = true;
    core = trim(core.substr(1));
  }
  if (core.ends_with(')') || core.ends_with('|')) {
    token.sign_extended = take_wrapper(core, "sext(");
    token.negated = token.negated || take_wrapper(core, "neg(");
    token.absolute = take_wrapper(core, "abs(");
    if (!token.absolute && core.size() > 2 && core.starts_with('|') && core.ends_with('|')) {
      token.absolute = true;
      core = trim(core.substr(1, core.size() - 2));
    }
    token.literal_size = take_wrapper(core, "lit(") ? 4 : take_wrapper(core, "lit64(") ? 8 : 0;
  }
  if (!core.empty()) {
    if (starts_number(core) && read_number(token)) return token;
    const char* at = core.data();
    const char* end = at + core.size();
    token.key = take_register(at, end);
    if ((token.key != 0 && at == end) || read_setting(token)) return token;
    if (token.key = worked_out_register(core); token.key != 0) return token;
  }
  token.key = name_key(core);
  return token;
}

const char* lex(std::string_view text, std::vector<Token>& tokens, bool has_addresses,
                Checking checking) {
  const char* end = text.data() + text.size();
  const char* stray_comma = nullptr;
  bool has_comma = true;
  for (const char* at = text.data();; has_comma = false) {
    for (; at != end && (*at == ',' || is_blank(*at)); ++at) {
      if (*at == ',' && std::exchange(has_comma, true)) stray_comma = at;
    }
    if (at == end) return stray_comma;
    const char* start = at;
    if (const Key key = take_register(at, end);
        key != 0 && (at == end || *at == ',' || is_blank(*at))) {
      tokens.push_back({.text = {start, at}, .core = {start, at}, .key = key});
      continue;
    }
    at = std::string_view(start, end).starts_with("::") ? start + 2
                                                        : end_of_token(start, end, checking);
    const std::string_view piece = trim({start, at});
    if (piece.size() > 2 && piece.starts_with('[') && piece.ends_with(']') &&
        !trim(piece.substr(1)).starts_with('[')) {
      const std::size_t first = tokens.size();
      for (std::string_view items = piece.substr(1, piece.size() - 2); !items.empty();)
        tokens.emplace_back(lex_one(trim(take_until(items, ',')))).is_listed = true;
      if (const Key key = has_addresses ? 0 : joined(std::span(tokens).subspan(first)); key != 0) {
        tokens.resize(first);
        tokens.push_back({.text = piece, .core = piece, .key = key});
      }
    } else {
      tokens.push_back(lex_one(piece));
    }
  }
}

}  // namespace unkern::gcn
