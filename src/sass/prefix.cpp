#include "sass/prefix.h"

#include "base/text.h"
#include "sass/pins.h"

namespace unkern::sass {

std::string raw_text(Word word, const Layout& layout, std::string_view directive) {
  const Word own = isa::bit_range(0, 8 * layout.word_size);
  return base::concat(directive, " ", isa::to_hex(word & own, 2 * layout.word_size),
                      format_pins({word & ~own & ~kControlBits, word}));
}

std::string raw_line(Word word, const Layout& layout) {
  if (layout.is_wide()) return "    " + raw_text(word, layout);
  std::array<char, Control::kPrefixRoom> prefix{};
  const std::string_view text(prefix.data(), write_prefix(prefix.data(), word, layout.scheduling));
  return base::concat("    ", text, "       ", raw_text(word, layout));
}

}  // namespace unkern::sass
