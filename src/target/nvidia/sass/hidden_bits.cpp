#include "target/nvidia/sass/hidden_bits.h"

#include "support/text.h"
#include "target/nvidia/sass/control.h"

namespace unkern::sass {

using isa::EncodeFailure;
using isa::Token;
using isa::TokenKind;

// No run of them crosses the middle of the word, so each is a number.
std::string format_hidden_bits(const isa::Pattern& hidden_bits) {
  std::string text;
  for (const Word half : {isa::bit_range(0, 64), isa::bit_range(64, 64)}) {
    for (const auto [first, count] : isa::runs_of(hidden_bits.mask & half)) {
      put(text, " bits[", first + count - 1, count > 1 ? concat(":", first) : "",
          "]=", isa::to_hex(hidden_bits.value >> first & isa::bit_range(0, count)));
    }
  }
  return text;
}

std::optional<EncodeFailure> take_hidden_bits(std::span<const Token>& tokens,
                                              isa::Pattern& hidden_bits) {
  static const isa::TokenKey hidden_key = isa::text_key("bits");
  const std::span<const Token> all = tokens;
  tokens = {all.begin(), std::ranges::find(all, hidden_key, &Token::key)};
  for (std::size_t at = tokens.size(); at < all.size();) {
    const std::size_t start = at;
    bool sound = all[at++].key == hidden_key;
    const auto accept = [&](char mark) { return at < all.size() && all[at].is(mark) && ++at != 0; };
    const auto number = [&]() -> std::uint64_t {
      sound &= at < all.size() && all[at].kind == TokenKind::kInteger && !all[at].negative;
      return sound ? all[at++].magnitude : 0;
    };
    sound &= accept('[');
    const std::uint64_t last = number();
    const std::uint64_t first = accept(':') ? number() : last;
    sound &= accept(']') && accept('=');
    const Word value = number();
    if (!sound || first > last || last >= isa::kWordBits) {
      return EncodeFailure{start, "expected bits of the word, as in `bits[71:64]=0x12`"};
    }
    const Word mask = isa::bit_range(first, last - first + 1);
    if (value > mask >> first) return EncodeFailure{at - 1, "the value does not fit its bits"};
    if ((mask & kControlBits) != 0) return EncodeFailure{start, "the prefix sets these bits"};
    if ((mask & hidden_bits.mask) != 0) return EncodeFailure{start, "these bits are given twice"};
    hidden_bits = {hidden_bits.mask | mask, hidden_bits.value | value << first};
  }
  return {};
}

}  // namespace unkern::sass
