#include "target/nvidia/sass/control.h"

namespace unkern::sass {

// Every line has a prefix, so this takes no branch until the end.
std::optional<Control> Control::parse(std::string_view text) {
  if (text.size() != kPrefixSize) return {};
  constexpr std::string_view kFrame = "[B......:R.:W.:.:S..]";
  constexpr char kSmall = 'a' - 'A';
  bool sound = true;
  for (const std::size_t at : {0, 8, 11, 14, 16, 20}) sound &= text[at] == kFrame[at];
  for (const std::size_t at : {1, 9, 12, 17}) sound &= (text[at] & ~kSmall) == kFrame[at];
  const auto digit = [&](std::size_t at) { return static_cast<unsigned>(text[at] - '0'); };
  const auto scoreboard = [&](std::size_t at) {
    sound &= (text[at] == '-') | (digit(at) < kNoScoreboard);
    return std::min(digit(at), kNoScoreboard);
  };
  Control control{.stall = 10 * digit(18) + digit(19),
                  .yield = text[15] != '-',
                  .write_scoreboard = scoreboard(13),
                  .read_scoreboard = scoreboard(10)};
  sound &= (digit(18) < 2) & (digit(19) < 10) & (control.stall < 16) &
           ((text[15] == '-') | ((text[15] & ~kSmall) == 'Y'));
  for (unsigned i = 0; i < kScoreboards; ++i) {
    sound &= (text[2 + i] == '-') | (digit(2 + i) == i);
    control.wait_mask |= static_cast<unsigned>(text[2 + i] != '-') << i;
  }
  return sound ? std::optional(control) : std::nullopt;
}

Word delaying_bits(const Layout& layout) {
  if (layout.scheduling != Scheduling::kScoreboards) return 0;
  return Control{.stall = 15,
                 .yield = layout.is_wide(),
                 .write_scoreboard = 0,
                 .read_scoreboard = 0,
                 .wait_mask = 63}
      .bits();
}

ControlRules::ControlRules(const isa::Table& table)
    : is_wide_(generation_of(table.arch()).layout.is_wide()),
      reuse_bits_(generation_of(table.arch()).reuse_bits),
      delaying_(delaying_bits(generation_of(table.arch()).layout)),
      read_(table.trait(kReadScoreboard.used) | table.trait(kReadScoreboard.illegal)),
      write_(table.trait(kWriteScoreboard.used) | table.trait(kWriteScoreboard.illegal)),
      illegal_(table.trait(kReadScoreboard.illegal) | table.trait(kWriteScoreboard.illegal)),
      tag_(table.trait(kTagTrait)) {}

}  // namespace unkern::sass
