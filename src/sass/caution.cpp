#include "sass/caution.h"

#include "isa/decoder.h"

namespace unkern::sass {
namespace {

constexpr unsigned kLongestStall = 15;
// Barriers are counters, so sharing one with the compiler's code only makes a wait longer.
constexpr unsigned kSharedBarrier = 5;

void stall_longest(Word& word, Control control) {
  control.stall = kLongestStall;
  control.yield = true;
  word = isa::blend(word, kControlBits | kReuseBits, control.bits());
}

}  // namespace

void schedule_cautiously(const isa::Table& table, const ControlRules& rules, std::span<Word> words,
                         std::size_t index) {
  const auto is_instruction = [&](std::size_t i) { return i < words.size() && isa::decode(table, words[i]); };
  const std::uint32_t traits = table.find_form(words[index])->traits;
  Control control{.wait_mask = (1U << Control::kBarriers) - 1};
  if (rules.signals_read(traits)) control.read_barrier = kSharedBarrier;
  if (rules.signals_write(traits)) control.write_barrier = kSharedBarrier;
  stall_longest(words[index], control);

  if (is_instruction(index - 1)) stall_longest(words[index - 1], Control::of(words[index - 1]));
  if (is_instruction(index + 1) && (rules.signals_read(traits) || rules.signals_write(traits))) {
    Control next = Control::of(words[index + 1]);
    next.wait_mask |= 1U << kSharedBarrier;
    words[index + 1] = isa::blend(words[index + 1], kControlBits, next.bits());
  }
}

}  // namespace unkern::sass
