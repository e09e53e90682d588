#include "target/nvidia/sass/prefix.h"

#include "support/text.h"
#include "target/nvidia/sass/hidden_bits.h"

namespace unkern::sass {

std::string raw_text(Word word, const Layout& layout, std::string_view directive) {
  const Word own = isa::bit_range(0, 8 * layout.word_size);
  return concat(directive, " ", isa::to_hex(word & own, 2 * layout.word_size),
                format_hidden_bits({word & ~own & ~kControlBits, word}));
}

std::string raw_line(Word word, const Layout& layout) {
  if (layout.is_wide()) return "    " + raw_text(word, layout);
  std::array<char, Control::kPrefixRoom> prefix{};
  const std::string_view text(prefix.data(), write_prefix(prefix.data(), word, layout.scheduling));
  return concat("    ", text, "       ", raw_text(word, layout));
}

}  // namespace unkern::sass
