#include "sass/control.h"

#include "isa/strings.h"

namespace unkern::sass {

// Reads the digits where they would stand, then checks that the result prints as the text.
std::optional<Control> Control::parse(std::string_view text) {
  if (text.size() != kPrefixSize) return {};
  const auto digit = [&](std::size_t at) { return static_cast<unsigned>(text[at] - '0'); };
  Control control{.stall = (10 * digit(18) + digit(19)) % 16,
                  .yield = text[15] != '-',
                  .write_barrier = std::min(digit(13), kNoBarrier),
                  .read_barrier = std::min(digit(10), kNoBarrier)};
  for (unsigned i = 0; i < kBarriers; ++i) control.wait_mask |= (text[2 + i] != '-' ? 1U : 0U) << i;
  std::array<char, kPrefixRoom> buffer{};
  const std::string_view printed(buffer.data(), control.write(buffer.data()));
  if (printed != text && !isa::equal_ignoring_case(printed, text)) return {};
  return control;
}

ControlRules::ControlRules(const isa::Table& table)
    : read_(table.trait(kReadBarrier.used) | table.trait(kReadBarrier.illegal)),
      write_(table.trait(kWriteBarrier.used) | table.trait(kWriteBarrier.illegal)),
      illegal_(table.trait(kReadBarrier.illegal) | table.trait(kWriteBarrier.illegal)),
      tag_(table.trait(kTagTrait)) {}

}  // namespace unkern::sass
