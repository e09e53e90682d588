// .debug_frame (DWARF 3, section 6.4) and .eh_frame. Each function has a start, a length, and a
// program that steps through its code. The steps change in place: ptxas writes each in four bytes,
// and one of LLVM's that outgrows its field is an error.

#include "object/dwarf/section.h"

namespace unkern::dwarf {
namespace {

constexpr std::uint8_t kAdvanceInOpcode = 1;  // in the top two bits
constexpr std::uint8_t kOffsetInOpcode = 2;

// The operands of the other instructions, by opcode: a number of bytes to advance by, a variable
// number, a counted block, or an address.
constexpr std::string_view kOperands[] = {"",   "a",  "1",  "2", "4",  "vv", "v", "v",
                                          "v",  "vv", "",   "",  "vv", "v",  "v", "b",
                                          "vb", "vv", "vv", "v", "vv", "vv", "vb"};
// LLVM's two for a frame in another address space have three variable numbers.
constexpr std::uint8_t kFrameInAddressSpace = 0x30;

struct Program {
  Section& section;
  const Mover& move;
  CodePlace place;
  std::uint64_t factor;

  void run(Cursor program) {
    while (!program.done()) {
      const std::uint64_t opcode = program.fixed(1);
      if (opcode >> 6 == kAdvanceInOpcode) {
        const std::uint64_t steps = advance(opcode & 63);
        if (steps > 63) fail("at ", Hex{program.offset()}, ": a step no longer fits its opcode");
        section.set_number(program.offset() - 1, 1, kAdvanceInOpcode << 6 | steps);
      } else if (opcode >> 6 == kOffsetInOpcode) {
        program.variable();
      } else if (opcode < std::size(kOperands)) {
        for (const char operand : kOperands[opcode]) take(operand, program);
      } else if ((opcode & ~1U) == kFrameInAddressSpace) {
        for (int i = 0; i < 3; ++i) program.variable();
      } else if (opcode < 64) {
        fail("at ", Hex{program.offset()}, ": unknown instruction ", Hex{opcode});
      }
    }
  }

  void take(char operand, Cursor& program) {
    const std::uint64_t at = program.offset();
    if (operand == 'v') {
      program.variable();
    } else if (operand == 'b') {
      program.skip(program.variable());
    } else if (operand == 'a') {
      program.skip(section.address_size());
      place = section.note_address(at).value_or(place);
    } else {
      const std::size_t size = operand - '0';
      section.set_number(at, size, advance(program.fixed(size)));
    }
  }

  // ptxas also steps back, by a distance that wraps around at 32 bits.
  std::uint64_t advance(std::uint64_t steps) {
    const std::uint64_t from = move(place, Side::kStart);
    const auto old_distance = static_cast<std::uint32_t>(steps * factor);
    place.offset = static_cast<std::uint32_t>(place.offset + old_distance);
    const auto distance = static_cast<std::uint32_t>(move(place, Side::kStart) - from);
    return distance == old_distance ? steps : distance / factor;
  }
};

}  // namespace

// Each description is read with the common entry before it: that is where ptxas puts it, and its
// pointers to them are not always right.
void move_frame_addresses(Section& section, const Mover& move) {
  const Buffer bytes = to_buffer(section.bytes());
  std::uint64_t factor = 0;
  for (Cursor entries(bytes); !entries.done();) {
    Cursor entry = entries.unit();
    if (entry.done()) continue;
    const std::uint64_t id = entry.fixed(entry.offset_size());
    if (id == ~std::uint64_t{0} >> (64 - 8 * entry.offset_size())) {
      const std::uint64_t version = entry.fixed(1);
      entry.string();
      entry.skip(version >= 4 ? 2 : 0);
      factor = entry.variable();
      continue;
    }
    const auto start = section.note_address(entry.offset());
    if (!start) continue;
    if (factor == 0) fail("at ", Hex{entry.offset()}, ": no common entry comes before this one");
    entry.skip(section.address_size());
    section.move_size(entry.offset(), section.address_size(), start, move);
    entry.skip(section.address_size());
    Program{section, move, *start, factor}.run(entry);
  }
}

// Only as LLVM writes it: a start is 32 bits that count from their own place.
void move_unwinding_addresses(Section& section, const Mover& move) {
  constexpr std::uint64_t kRelative32 = 0x1b;
  const Buffer bytes = to_buffer(section.bytes());
  std::uint64_t factor = 0;
  for (Cursor entries(bytes); !entries.done();) {
    Cursor entry = entries.unit();
    if (entry.done()) continue;
    if (entry.fixed(4) == 0) {
      entry.skip(1);
      const bool is_plain = entry.string() == "zR";
      factor = entry.variable();
      for (int i = 0; i < 3; ++i) entry.variable();
      if (is_plain && entry.fixed(1) == kRelative32) continue;
      factor = 0;
    }
    const std::uint64_t at = entry.offset();
    if (factor == 0) fail("at ", Hex{at}, ": its addresses are of an unknown kind");
    const auto distance = static_cast<std::int32_t>(entry.fixed(4));
    const CodePlace field{0, section.address() + at};
    const auto start =
        section.is_linked() ? CodePlace{0, field.offset + distance} : section.code_at(at);
    if (!start) continue;
    if (section.is_linked()) {
      section.set_number(
          at, 4,
          static_cast<std::uint32_t>(move(*start, Side::kStart) - move(field, Side::kStart)));
    }
    section.move_size(entry.offset(), 4, start, move);
    entry.skip(4);
    entry.skip(entry.variable());
    Program{section, move, *start, factor}.run(entry);
  }
}

}  // namespace unkern::dwarf
