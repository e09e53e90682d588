#include "helpers/toy_disassembler.h"

#include <bit>

namespace unkern::test {
namespace {

class Bits {
 public:
  explicit Bits(isa::Word word) : word_(word) {}

  std::uint64_t operator()(unsigned first, unsigned count = 1) const {
    return static_cast<std::uint64_t>(word_ >> first) & ((std::uint64_t{1} << count) - 1);
  }
  std::string reg(unsigned first) const {
    return (*this)(first, 8) == 255 ? "RZ" : "R" + std::to_string((*this)(first, 8));
  }

 private:
  isa::Word word_;
};

std::int64_t extend_sign(std::uint64_t value, unsigned width) {
  return static_cast<std::int64_t>(value << (64 - width)) >> (64 - width);
}

std::string number(std::int64_t value) {
  return value < 0 ? '-' + isa::to_hex(-value) : isa::to_hex(value);
}

// Aliases that depend on values, and a sign that a modifier turns into another.
std::string multiply(const Bits& bits) {
  const bool extended = bits(74) != 0;
  std::string text = extended ? "MAD.X" : "MAD";
  if (!extended && std::has_single_bit(bits(32, 32)) && bits.reg(64) == "RZ") text += ".SHL";
  text += ' ' + bits.reg(16) + ", " + bits.reg(24) + ", " + number(extend_sign(bits(32, 32), 32));
  return text + ", " + (bits(75) == 0 ? "" : extended ? "~" : "-") + bits.reg(64);
}

// An offset that is hidden at its default, a reserved value, and modifiers that exclude each other.
std::optional<std::string> load(const Bits& bits) {
  constexpr const char* kSizes[] = {".U8", "", ".64", ".INVALID3"};
  if (bits(73, 2) == 0 && bits(84) != 0) return {};
  const std::string offset = bits(40, 24) == 0 ? "" : '+' + number(extend_sign(bits(40, 24), 24));
  return std::string("LOAD") + (bits(84) != 0 ? ".EL" : "") + kSizes[bits(73, 2)] + ' ' +
         bits.reg(16) + ", [" + bits.reg(24) + offset + ']';
}

// A target that is relative, scaled and split over two ranges.
std::string jump(const Bits& bits, std::uint64_t address) {
  const std::int64_t distance = 4 * extend_sign(bits(34, 40) << 8 | bits(16, 8), 48);
  return "JUMP " + number(static_cast<std::int64_t>(address) + 16 + distance);
}

}  // namespace

std::optional<std::string> toy_text(isa::Word word, std::uint64_t address) {
  const Bits bits(word);
  std::optional<std::string> text;
  if (bits(0, 12) == kToyOpcodes[0]) text = multiply(bits);
  if (bits(0, 12) == kToyOpcodes[1]) text = load(bits);
  if (bits(0, 12) == kToyOpcodes[2]) text = jump(bits, address);
  if (!text || bits(12, 4) == 7) return text;
  const std::string guard = bits(12, 3) == 7 ? "PT" : "P" + std::to_string(bits(12, 3));
  return (bits(15) != 0 ? "@!" : "@") + guard + ' ' + *text;
}

}  // namespace unkern::test
