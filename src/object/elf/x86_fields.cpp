#include "object/elf/x86_fields.h"

namespace unkern::elf {
namespace {

// What follows each opcode, as in the opcode maps of Intel's manual, volume 2, appendix A:
//   .  nothing       m  ModRM          p  it is a prefix   r  it is a REX prefix
//   b  8 bits        B  ModRM and b    x  another opcode   V  the rest of a VEX or EVEX prefix
//   z  16 or 32      Z  ModRM and z    v  16, 32 or 64     a  an address
//   w  16 bits       e  24 bits        j  a 32-bit branch  t  ModRM, and for TEST b or z
// clang-format off
constexpr std::string_view kOneByteMap =
    "mmmmbz..mmmmbz.x" "mmmmbz..mmmmbz.." "mmmmbzp.mmmmbzp." "mmmmbzp.mmmmbzp."
    "rrrrrrrrrrrrrrrr" "................" "..VmppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZBBmmmmmmmmmmmm" "................" "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.VVBZe.w..b.." "mmmmbb..mmmmmmmm" "bbbbbbbbjj.b...." "p.pp..tt......mm";
constexpr std::string_view kTwoByteMap =
    "mmmm.........m.B" "mmmmmmmmmmmmmmmm" "mmmm....mmmmmmmm" "........x.x....."
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "jjjjjjjjjjjjjjjj" "mmmmmmmmmmmmmmmm" "...mBm.....mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on
static_assert(kOneByteMap.size() == 256 && kTwoByteMap.size() == 256);

constexpr std::size_t kLongestInstruction = 15;
constexpr std::uint8_t kLea = 0x8d;

class X86Reader {
 public:
  explicit X86Reader(Bytes code) : code_(code) {}

  X86Fields read() && {
    char form = read_opcode();
    std::size_t displacement_size = 0;
    bool is_relative = false;
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't') {
      const std::uint8_t modrm = next();
      const int mode = modrm >> 6;
      const int base = mode != 3 && modrm % 8 == 4 ? next() % 8 : modrm % 8;
      displacement_size = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
      is_relative = mode == 0 && modrm % 8 == 5;
      if (form == 't' && modrm / 8 % 8 < 2) form = opcode_ == 0xf6 ? 'b' : 'z';
    }
    const std::size_t immediate = at_ + displacement_size;
    const std::size_t size = immediate + immediate_size(form);
    return {size, displacement_size != 0 ? at_ : size, form == 'j' ? size : immediate, is_relative,
            opcode_ == kLea};
  }

 private:
  std::uint8_t next() { return at_++ < code_.size() ? code_[at_ - 1] : 0; }

  char read_opcode() {
    char form = 'p';
    while ((form == 'p' || form == 'r') && at_ < kLongestInstruction) {
      form = kOneByteMap[opcode_ = next()];
      has_16_bits_ |= opcode_ == 0x66;
      has_short_address_ |= opcode_ == 0x67;
      if (form == 'p' || form == 'r') has_64_bits_ = form == 'r' && (opcode_ & 8) != 0;
    }
    if (form == 'V') {
      const int map = opcode_ == 0xc5 ? 1 : next() % 8;
      at_ += opcode_ == 0x62 ? 2 : 1;
      const char two_byte_form = kTwoByteMap[next()];
      return map == 1 ? two_byte_form : map == 3 ? 'B' : 'm';
    }
    if (form != 'x') return form;
    const std::uint8_t second = next();
    if (kTwoByteMap[second] != 'x') return kTwoByteMap[second];
    ++at_;
    return second == 0x3a ? 'B' : 'm';
  }

  std::size_t immediate_size(char form) const {
    const std::size_t full = has_16_bits_ && !has_64_bits_ ? 2 : 4;
    switch (form) {
      case 'b':
      case 'B':
        return 1;
      case 'w':
        return 2;
      case 'e':
        return 3;
      case 'j':
        return 4;
      case 'z':
      case 'Z':
        return full;
      case 'v':
        return has_64_bits_ ? 8 : full;
      case 'a':
        return has_short_address_ ? 4 : 8;
      default:
        return 0;
    }
  }

  Bytes code_;
  std::size_t at_ = 0;
  std::uint8_t opcode_ = 0;  // its first byte
  bool has_16_bits_ = false;
  bool has_64_bits_ = false;
  bool has_short_address_ = false;
};

}  // namespace

X86Fields find_x86_fields(Bytes code) { return X86Reader(code).read(); }

}  // namespace unkern::elf
