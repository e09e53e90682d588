#include "tools/prototypes/landing_pads.h"

#include <unkern/error.h>

#include "object/dwarf/section.h"

namespace unkern::prototypes {
namespace {

using dwarf::Cursor;

constexpr std::uint64_t kOmitted = 0xff;
constexpr std::uint64_t kVariableLength = 0x01;

// The operands of call frame instructions, by their opcodes: `n` is a number of variable length,
// `b` such a number and as many bytes, and a digit the size of an advance.
constexpr std::string_view kOperands[] = {"",   "?",  "1",  "2", "4",  "nn", "n", "n",
                                          "n",  "nn", "",   "",  "nn", "n",  "n", "b",
                                          "nb", "nn", "nn", "n", "nn", "nn", "nb"};
constexpr std::uint64_t kArgumentsSize = 0x2e;

std::optional<std::uint64_t> pushed_at(Cursor rules, std::uint64_t offset) {
  std::uint64_t pushed = 0;
  for (std::uint64_t place = 0; !rules.done() && place <= offset;) {
    const std::uint64_t opcode = rules.fixed(1);
    if (opcode >> 6 == 1) place += opcode & 63;
    if (opcode >> 6 == 2) rules.variable();
    if (opcode == kArgumentsSize) pushed = rules.variable();
    if (opcode >> 6 != 0 || opcode == kArgumentsSize) continue;
    if (opcode >= std::size(kOperands) || kOperands[opcode] == "?") return {};
    for (const char operand : kOperands[opcode]) {
      if (operand == 'n') rules.variable();
      if (operand == 'b') rules.skip(rules.variable());
      if (operand != 'n' && operand != 'b') place += rules.fixed(operand - '0');
    }
  }
  return pushed;
}

// Offsets are from the function's start; 0 is none.
std::uint64_t pad_for(Cursor table, std::uint64_t offset) {
  if (table.fixed(1) != kOmitted) return 0;
  if (table.fixed(1) != kOmitted) table.variable();
  if (table.fixed(1) != kVariableLength) return 0;
  const std::uint64_t size = table.variable();
  for (const std::uint64_t first = table.offset(); table.offset() - first < size;) {
    const std::uint64_t start = table.variable();
    const std::uint64_t length = table.variable();
    const std::uint64_t pad = table.variable();
    table.variable();
    if (offset < start) break;
    if (offset - start < length) return pad;
  }
  return 0;
}

}  // namespace

std::optional<LandingPad> find_landing_pad(const SharedObject& library, Address call) try {
  const auto function = library.function_around(call);
  if (!function) return {};
  // After the length, a pointer, the start and the size, four bytes more can only be the table's
  // place.
  constexpr std::uint64_t kAugmentation = 16;
  const Bytes bytes = library.data_at(function->description);
  const std::uint64_t size = std::uint64_t{4} + read_at<std::uint32_t>(bytes, 0, ".eh_frame");
  Cursor description(slice(bytes, 0, size, ".eh_frame"), kAugmentation);
  if (description.variable() != 4) return {};
  const Address field = function->description + description.offset();
  const auto distance = static_cast<std::int32_t>(description.fixed(4));
  if (distance == 0) return {};

  const std::uint64_t offset = call - function->start;
  const std::uint64_t pad = pad_for(Cursor(library.data_at(field + distance)), offset);
  const auto pushed = pad != 0 ? pushed_at(description, offset) : std::nullopt;
  if (!pushed) return {};
  return LandingPad{function->start + pad, *pushed};
} catch (const Error&) {
  return {};  // nor could the unwinder read them
}

}  // namespace unkern::prototypes
