// The scheduling bits of an instruction from Maxwell on, and the prefix that spells them:
// [B0-2---:R1:W-:Y:S04] waits for scoreboards 0 and 2, releases scoreboard 1 once its operands are
// read, sets none for its result, yields, and stalls four cycles.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "target/nvidia/isa/table.h"
#include "target/nvidia/sass/generation.h"

namespace unkern::sass {

inline constexpr Word kControlBits = isa::bit_range(kControlShift, 17);
/// Clear means yield. It is the one control bit that bears on the text: from Volta on, `.reuse`
/// needs it set.
inline constexpr Word kStayBit = isa::bit(109);
/// The bits that tables know nothing about.
inline constexpr Word kScheduleBits = kControlBits & ~kStayBit;

struct Control {
  static constexpr unsigned kNoScoreboard = 7;
  static constexpr unsigned kScoreboards = 6;
  static constexpr std::size_t kPrefixSize = 21;
  static constexpr std::size_t kPrefixRoom = 24;  // what `write` may scribble on

  unsigned stall = 0;
  bool yield = true;
  unsigned write_scoreboard = kNoScoreboard;
  unsigned read_scoreboard = kNoScoreboard;
  unsigned wait_mask = 0;

  static constexpr Control of(Word word) {
    const auto bits = static_cast<unsigned>(word >> kControlShift);
    return {bits & 15, (bits & 16) == 0, bits >> 5 & 7, bits >> 8 & 7, bits >> 11 & 63};
  }
  constexpr Word bits() const {
    return Word{stall | (yield ? 0U : 16U) | write_scoreboard << 5 | read_scoreboard << 8 |
                wait_mask << 11}
           << kControlShift;
  }

  /// From Volta on, a stall of 0 or above 11 does.
  static constexpr bool must_yield(unsigned stall) { return stall - 1 >= 11; }

  /// Empty if `text` is not exactly a prefix.
  static std::optional<Control> parse(std::string_view text);
  char* write(char* out) const;
};

/// What a form does with one of its two scoreboard fields; the learner records it as traits.
struct ScoreboardTraits {
  std::string_view used;     // it signals the scoreboard
  std::string_view illegal;  // the field must say "none"; with neither trait, it is ignored
};
inline constexpr ScoreboardTraits kReadScoreboard = {"read-barrier", "no-read-barrier"};
inline constexpr ScoreboardTraits kWriteScoreboard = {"write-barrier", "no-write-barrier"};

/// From sm_86 the vendor's tools count these bits as part of the control code, and print nothing
/// else for them.
inline constexpr Word kTagBits = isa::bit_range(102, 2);
inline constexpr std::string_view kTagTrait = "tag-bits";

/// The control bits that the vendor's tools show, if any is set, by a blank before the `;`.
Word delaying_bits(const Layout& layout);

/// Which control codes the forms of a table accept.
class ControlRules {
 public:
  explicit ControlRules(const isa::Table& table);

  /// Why nvdisasm would reject the word, whose form has these traits; null if it would not.
  const char* objection(Word word, std::uint32_t traits) const {
    const Control control = Control::of(word);
    if (is_wide_ & !control.yield & Control::must_yield(control.stall))
      return "a stall of 0 or above 11 needs `Y`";
    if (is_wide_ & (control.stall == 0) & ((word & reuse_bits_) != 0))
      return "`.reuse` needs a stall";
    if ((traits & scoreboards_set(control) & illegal_) != 0)
      return "this instruction cannot set that scoreboard";
    return nullptr;
  }

  /// Whether the control code does anything. The vendor's tools show it by a blank before the `;`.
  bool has_effect(Word word, std::uint32_t traits) const {
    const Control control = Control::of(word);
    const std::uint32_t set =
        (scoreboards_set(control) & ~illegal_) | ((word & kTagBits) != 0 ? tag_ : 0);
    return ((word & delaying_) != 0) | ((traits & set) != 0);
  }

  bool signals_read(std::uint32_t traits) const { return (traits & read_ & ~illegal_) != 0; }
  bool signals_write(std::uint32_t traits) const { return (traits & write_ & ~illegal_) != 0; }

 private:
  std::uint32_t scoreboards_set(Control control) const {
    return (control.read_scoreboard != Control::kNoScoreboard ? read_ : 0) |
           (control.write_scoreboard != Control::kNoScoreboard ? write_ : 0);
  }

  bool is_wide_;
  Word reuse_bits_;
  Word delaying_;
  std::uint32_t read_;  // both traits of the read scoreboard
  std::uint32_t write_;
  std::uint32_t illegal_;  // the "illegal" traits of both scoreboards
  std::uint32_t tag_;
};

inline char* Control::write(char* out) const {
  static constexpr auto kWaits = [] {
    std::array<std::array<char, 8>, 64> table{};
    for (unsigned mask = 0; mask < table.size(); ++mask) {
      table[mask] = {'[', 'B'};
      for (unsigned i = 0; i < kScoreboards; ++i)
        table[mask][2 + i] = (mask >> i & 1) != 0 ? "012345"[i] : '-';
    }
    return table;
  }();
  std::memcpy(out, kWaits[wait_mask].data(), 8);
  std::memcpy(out + 8, ":R-:W-:-:S00]   ", 16);  // NOLINT(bugprone-not-null-terminated-result)
  out[10] = "0123456-"[read_scoreboard];
  out[13] = "0123456-"[write_scoreboard];
  out[15] = yield ? 'Y' : '-';
  out[18] = stall < 10 ? '0' : '1';
  out[19] = "0123456789012345"[stall];
  return out + kPrefixSize;
}

}  // namespace unkern::sass
