#include "compat/clrx/operands.h"

#include <cmath>
#include <span>

#include "compat/clrx/pieces.h"
#include "support/rounding.h"

namespace unkern::clrx {
namespace {

/// Something that has had its name since some generation, and maybe only until another.
struct Named {
  unsigned code;
  std::string_view name;
  unsigned first = 6;
  unsigned last = 10;
};

std::string_view name_of(std::span<const Named> names, unsigned generation, unsigned code) {
  for (const Named& one : names) {
    if (one.code == code && one.first <= generation && generation <= one.last) return one.name;
  }
  return {};
}

// clang-format off
constexpr Named kPairs[] = {
    {102, "flat_scratch", 8, 9}, {104, "flat_scratch", 7, 7}, {104, "xnack_mask", 8, 9}, {106, "vcc"},
    {108, "tba", 6, 8}, {110, "tma", 6, 8}, {126, "exec"}};

constexpr Named kSources[] = {
    {125, "null", 10}, {235, "shared_base", 9, 9}, {236, "shared_limit", 9, 9}, {237, "private_base", 9, 9},
    {238, "private_limit", 9, 9}, {239, "pops_exiting_wave_id", 9, 9}, {248, "0.15915494", 8},
    {251, "vccz"}, {252, "execz"}, {253, "scc"}, {254, "lds"}};

constexpr Named kHardwareRegisters[] = {
    {1, "mode"}, {2, "status"}, {3, "trapsts"}, {4, "hw_id"}, {5, "gpr_alloc"}, {6, "lds_alloc"},
    {7, "ib_sts"}, {8, "pc_lo"}, {9, "pc_hi"}, {10, "inst_dw0"}, {11, "inst_dw1"}, {12, "ib_dbg0"},
    {13, "ib_dbg1", 8}, {14, "flush_ib", 9}, {15, "sh_mem_bases", 9}, {16, "sq_shader_tba_lo", 9},
    {17, "sq_shader_tba_hi", 9}, {18, "sq_shader_tma_lo", 9}, {19, "sq_shader_tma_hi", 9},
    {20, "flat_scr_lo", 10}, {21, "flat_scr_hi", 10}, {22, "xnack_mask", 10}, {23, "pops_packer", 10}};

constexpr Named kMessages[] = {
    {1, "interrupt"}, {2, "gs"}, {3, "gs_done"}, {4, "savewave", 8}, {5, "stall_wave_gen", 9},
    {6, "halt_waves", 9}, {7, "ordered_ps_done", 9}, {8, "early_prim_dealloc", 9}, {9, "gs_alloc_req", 9},
    {10, "get_doorbell", 9}, {15, "system"}};

constexpr Named kDppControls[] = {
    {0x130, "wave_shl", 8, 9}, {0x134, "wave_rol", 8, 9}, {0x138, "wave_shr", 8, 9}, {0x13c, "wave_ror", 8, 9},
    {0x140, "row_mirror"}, {0x141, "row_half_mirror"}, {0x142, "row_bcast15", 8, 9}, {0x143, "row_bcast31", 8, 9}};

/// Their low four bits are a number.
constexpr Named kDppRows[] = {
    {0x10, "row_shl:"}, {0x11, "row_shr:"}, {0x12, "row_ror:"}, {0x15, "row_share:", 10}, {0x16, "row_xmask:", 10}};

constexpr std::string_view kDataFormats[] = {
    "invalid", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10",
    "8_8_8_8", "32_32", "16_16_16_16", "32_32_32", "32_32_32_32", "reserved"};
constexpr std::string_view kNumberFormats[] = {
    "unorm", "snorm", "uscaled", "sscaled", "uint", "sint", "snorm_ogl", "float"};
// clang-format on

char* write_registers(char* out, std::string_view file, unsigned first, unsigned width,
                      unsigned wrap = ~0U) {
  return width == 1 ? put(out, file, first)
                    : put(out, file, "[", first, ":", (first + width - 1) & wrap, "]");
}

char* write_name_or_number(char* out, std::string_view name, unsigned number) {
  return name.empty() ? put(out, "@", number) : put(out, name);
}

/// digits × 10^exponent
struct Decimal {
  std::uint64_t digits;
  int exponent;
};

/// For mantissa × 2^exponent. This is not the shortest text that reads back: the last digit is one
/// in which the floats nearby differ by 3 to 32, and the last two may be rounded to zero.
Decimal to_decimal(std::uint32_t mantissa, int exponent, bool may_round) {
  const int place = static_cast<int>(round_away(exponent * 0.30102999566398120)) - 1;
  long double power = 1;
  for (int i = 0; i < std::abs(place); ++i) power *= 10;
  // Only multiplications come before the comparison, so that ties are exact.
  const long double step = std::ldexp(place < 0 ? power : 1.0L, exponent);
  const long double unit = place < 0 ? 1 : power;
  const long double value = step * mantissa;
  const auto digits = static_cast<std::uint64_t>(round_away(value / unit));
  const std::uint64_t round = (digits + 50) / 100 * 100;
  const long double error = 2 * std::abs(round * unit - value);
  return {may_round && error < step ? round : digits, place};
}

char* write_decimal(char* out, Decimal number) {
  std::array<char, 24> room;
  std::string_view digits(room.data(), std::to_chars(room.begin(), room.end(), number.digits).ptr);
  const int whole = static_cast<int>(digits.size()) + number.exponent;  // digits before the point
  const bool is_scientific = number.exponent > 0 || whole < -4;
  const std::size_t point = is_scientific ? 1 : std::max(whole, 0);
  out = put(out, point == 0 ? "0" : digits.substr(0, point));
  digits = digits.substr(0, digits.find_last_not_of('0') + 1);
  if (digits.size() > point)
    out = put(std::fill_n(put(out, "."), is_scientific ? 0 : std::max(-whole, 0), '0'),
              digits.substr(point));
  return put_if(out, is_scientific, whole > 0 ? "e+" : "e", whole - 1);
}

}  // namespace

char* OperandNames::spell(char* out, unsigned code, unsigned width) const {
  constexpr unsigned kM0 = 124;
  const unsigned sgprs = generation_ == 10 ? 106 : generation_ >= 8 ? 102 : 104;
  const unsigned first_ttmp = generation_ >= 9 ? 108 : 112;
  if (code >= kFirstVgpr) return write_registers(out, "v", code - kFirstVgpr, width, 255);
  if (code < sgprs) return write_registers(out, "s", code, width);
  if (code >= first_ttmp && code < kM0)
    return write_registers(out, "ttmp", code - first_ttmp, width);
  if (code == kM0) return put(out, "m0", width > 1 ? "&ill!" : "");
  if (const std::string_view pair = name_of(kPairs, generation_, code & ~1U); !pair.empty()) {
    if (width == 1) return put(out, pair, code % 2 == 0 ? "_lo" : "_hi");
    return put(out, pair, code % 2 == 0 ? "" : "_u!", width > 2 ? "&ill!" : "");
  }
  if (code >= 128 && code <= 208) return put(out, code <= 192 ? code - 128 : 192 - code);
  if (code - kFirstFloat < 8) return put(out, gcn::kInlineFloats[code - kFirstFloat].text);
  const std::string_view name = name_of(kSources, generation_, code);
  return name.empty() ? put(out, "ill_", code) : put(out, name);
}

char* OperandNames::remember(char* out, unsigned code, unsigned width) {
  char* end = spell(out, code, width);
  Name& name = names_[width][code];
  if (end - out <= std::ssize(name.text))
    name.size = std::copy(out, end, name.text.begin()) - name.text.begin();
  return end;
}

char* write_float_comment(char* out, std::uint32_t literal, Opcode::Float type) {
  const bool is_half = type == Opcode::Float::kHalf;
  const int fraction_bits = is_half ? 10 : 23;
  const int highest = is_half ? 31 : 255;  // of the exponent's field
  const std::uint32_t fraction = literal & ((1U << fraction_bits) - 1);
  const int exponent = static_cast<int>(literal >> fraction_bits) & highest;
  out = put(out, (literal >> (is_half ? 15 : 31) & 1) != 0 ? " /* -" : " /* ");
  if (exponent == highest) {
    out = put(out, fraction == 0 ? "inf" : "nan");
  } else if (exponent == 0 && fraction == 0) {
    out = put(out, "0");
  } else {
    out = write_decimal(
        out, to_decimal(fraction | (exponent != 0 ? 1U << fraction_bits : 0),
                        std::max(exponent, 1) - highest / 2 - fraction_bits, fraction != 0));
  }
  return put(out, is_half ? "h */" : "f */");
}

char* write_hardware_register(char* out, unsigned generation, unsigned field) {
  out = write_name_or_number(put(out, "hwreg("),
                             name_of(kHardwareRegisters, generation, field & 63), field & 63);
  return put(out, ", ", field >> 6 & 31, ", ", (field >> 11) + 1, ")");
}

char* write_message(char* out, unsigned generation, unsigned field) {
  constexpr std::string_view kOperations[] = {"nop", "cut", "emit", "emit-cut"};
  const std::string_view name = name_of(kMessages, generation, field & 15);
  const unsigned operation = field >> 4 & 3;
  const unsigned stream = field >> 8 & 3;
  out = write_name_or_number(put(out, "sendmsg("), name, field & 15);
  if ((field & 14) == 2 || (name.empty() && (field & 15) != 0) || (field & 0x3f0) != 0) {
    out = put(out, ", ", kOperations[operation]);
    out = put_if(out, operation != 0 || stream != 0, ", ", stream);
  }
  return put_if(put(out, ")"), (field & 0xfcc0) != 0, " :", Hex{field});
}

char* write_counters(char* out, unsigned generation, unsigned field) {
  const unsigned most_vector = generation >= 9 ? 63 : 15;
  const unsigned most_scalar = generation >= 10 ? 63 : 15;
  const unsigned used = 0x7f | most_scalar << 8 | most_vector >> 4 << 14;
  const bool is_idle = (field & used) == used;
  if (is_idle && field != used) return put(out, Hex{field});
  const unsigned vector = ((field & 15) | field >> 14 << 4) & most_vector;
  const unsigned exports = field >> 4 & 7;
  const unsigned scalar = field >> 8 & most_scalar;
  out = put_if(out, is_idle || vector != most_vector, "vmcnt(", vector, ") & ");
  out = put_if(out, is_idle || exports != 7, "expcnt(", exports, ") & ");
  out = put_if(out, is_idle || scalar != most_scalar, "lgkmcnt(", scalar, ") & ");
  return put_if(out - 3, (field & ~used) != 0, " :", Hex{field});
}

char* write_attribute(char* out, unsigned number, unsigned channel) {
  return put(out, "attr", number, ".", std::string_view("xyzw").substr(channel, 1));
}

char* write_parameter(char* out, unsigned code) {
  constexpr std::string_view kParameters[] = {"p10", "p20", "p0"};
  return code < std::size(kParameters) ? put(out, kParameters[code]) : put(out, "invalid_", code);
}

char* write_export_target(char* out, unsigned code) {
  if (code >= 32) return put(out, "param", code - 32);
  if (code >= 12 && code < 16) return put(out, "pos", code - 12);
  if (code < 8) return put(out, "mrt", code);
  return code < 10 ? put(out, code == 8 ? "mrtz" : "null") : put(out, "ill_", code);
}

char* write_buffer_format(char* out, unsigned generation, unsigned field) {
  if (generation == 10) return put_if(out, field != 0, " format:", field);
  const unsigned data = field & 15;
  const unsigned number = field >> 4;
  if (field == 1) return out;
  out = put_if(put(out, " format:["), data != 1, kDataFormats[data], number != 0 ? "," : "");
  return put(put_if(out, number != 0, kNumberFormats[number]), "]");
}

char* write_dpp_control(char* out, unsigned generation, unsigned control) {
  if (control < 0x100)
    return put(out, " quad_perm:[", control & 3, ",", control >> 2 & 3, ",", control >> 4 & 3, ",",
               control >> 6, "]");
  if (control == 0x100) return out;
  const std::string_view row = name_of(kDppRows, generation, control >> 4);
  if (!row.empty() && (control % 16 != 0 || control >= 0x150))
    return put(out, " ", row, control % 16);
  const std::string_view name = name_of(kDppControls, generation, control);
  return name.empty() ? put(out, " dppctrl:", Hex{control}) : put(out, " ", name);
}

}  // namespace unkern::clrx
