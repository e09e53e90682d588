#include "target/nvidia/control_codes.h"

#include "support/fail.h"
#include "target/nvidia/sass/lifter.h"
#include "text/lines.h"

namespace unkern::nvidia {
namespace {

std::optional<unsigned> scoreboard_or_none(unsigned field) {
  return field != sass::Control::kNoScoreboard ? std::optional(field) : std::nullopt;
}

unsigned at_most(unsigned value, unsigned most, std::string_view what) {
  if (value > most) fail("a ", what, " is at most ", most, ", not ", value);
  return value;
}

sass::Control fields_of(const ControlCode& control) {
  const auto scoreboard = [](std::optional<unsigned> number) {
    return number ? at_most(*number, sass::Control::kScoreboards - 1, "scoreboard's number")
                  : sass::Control::kNoScoreboard;
  };
  return {
      .stall = at_most(control.stall, sass::kLongestStall, "stall"),
      .yield = control.yields,
      .write_scoreboard = scoreboard(control.write_barrier),
      .read_scoreboard = scoreboard(control.read_barrier),
      .wait_mask = at_most(control.wait_mask, (1 << sass::Control::kScoreboards) - 1, "wait mask")};
}

}  // namespace

// A raw word of 128 bits holds its own.
bool ControlCodes::apply_to(const ir::Instruction& instruction) const {
  return !is_wide_ || !is_raw_word(instruction.text);
}

std::optional<ControlCode> ControlCodes::read(const ir::Instruction& instruction) const {
  const auto control = instruction.prefix.empty() ? sass::Control::of(sass::word_of(instruction))
                                                  : sass::Control::parse(instruction.prefix);
  if (!control) return {};
  return ControlCode{control->wait_mask, scoreboard_or_none(control->read_scoreboard),
                     scoreboard_or_none(control->write_scoreboard), control->yield, control->stall};
}

std::string ControlCodes::prefix_for(const ControlCode& code) const {
  std::array<char, sass::Control::kPrefixRoom> prefix{};
  return {prefix.data(), fields_of(code).write(prefix.data())};
}

}  // namespace unkern::nvidia
