// Each encoding has a function. Operands are written with a blank before and a comma behind, and
// the last comma is taken back. A field that the opcode does not use is shown by name if it is not
// zero.
#include "compat/clrx/instruction_writer.h"

#include "compat/clrx/pieces.h"

namespace unkern::clrx {
namespace {

using Trait = Opcode::Trait;

constexpr unsigned kVcc = 106;
constexpr std::size_t kNameColumns = 15;

struct Decoration {
  bool negated = false;
  bool absolute = false;
  bool sign_extended = false;

  bool any() const { return negated || absolute || sign_extended; }
};

char* end_operands(char* out) { return out - (out[-1] == ',' ? 1 : 0); }

[[gnu::always_inline]] inline char* put_unused(char* out, bool is_used, std::string_view name,
                                               unsigned value) {
  return put_if(out, !is_used && value != 0, name, Hex{value});
}

char* put_output_modifier(char* out, unsigned code) {
  constexpr std::string_view kTexts[] = {"", " mul:2", " mul:4", " div:2"};
  return code == 0 ? out : put(out, kTexts[code]);
}

/// ` op_sel:[0,1,0]`
char* put_list(char* out, std::string_view name, unsigned values, unsigned count,
               unsigned bits = 1) {
  out = put(out, name, "[");
  for (unsigned i = 0; i < count; ++i) out = put(out, values >> i * bits & ((1U << bits) - 1), ",");
  return put(out - 1, "]");
}

}  // namespace

class InstructionWriter::Line {
 public:
  Line(InstructionWriter& writer, const Opcode& opcode, const gcn::Word& word,
       std::string_view symbol)
      : writer_(writer),
        opcode_(opcode),
        word_(word),
        bits_(word.parts[0]),
        generation_(writer.generation_),
        marks_halves_(writer.options_.buggy_float_literals &&
                      opcode.literal == Opcode::Float::kHalf),
        symbol_(symbol) {}

  char* write(char* out) const {
    switch (opcode_.encoding) {
      case Encoding::kSop2:
      case Encoding::kSop1:
      case Encoding::kSopc:
        return scalar_alu(out);
      case Encoding::kSopk:
        return sopk(out);
      case Encoding::kSopp:
        return end_operands(immediate(out));
      case Encoding::kSmrd:
        return smrd(out);
      case Encoding::kSmem:
        return smem(out);
      case Encoding::kVop2:
      case Encoding::kVop1:
      case Encoding::kVopc:
        return vector_alu(out);
      case Encoding::kVintrp:
        return vintrp(out);
      case Encoding::kVop3:
        return vop3(out);
      case Encoding::kVop3p:
        return vop3p(out);
      case Encoding::kDs:
        return ds(out);
      case Encoding::kFlat:
        return flat(out);
      case Encoding::kMubuf:
      case Encoding::kMtbuf:
        return buffer(out);
      case Encoding::kMimg:
        return image(out);
      default:
        return exports(out);
    }
  }

 private:
  unsigned field(unsigned start, unsigned count) const {
    return bits_ >> start & ((1U << count) - 1);
  }
  bool bit(unsigned place) const { return (bits_ >> place & 1) != 0; }
  bool is(Encoding encoding) const { return opcode_.encoding == encoding; }
  bool has(Trait trait) const { return opcode_.trait == trait; }
  bool has_source(unsigned index) const { return opcode_.sources[index] != 0; }

  [[gnu::always_inline]] char* flag(char* out, unsigned place, std::string_view name) const {
    return put_if(out, bit(place), name);
  }

  // Operands

  /// With `is_optional`, a small number is marked, lest it be read as an inline constant.
  [[gnu::noinline]] char* literal(char* out, bool is_optional) const {
    const bool is_long = is(Encoding::kVop3) || is(Encoding::kVop3p);
    if (writer_.count_dwords(bits_) != (is_long ? 3 : 2) || opcode_.encoding > Encoding::kVop3p ||
        is(Encoding::kSmem))
      return put(out, "0x0");
    if (!symbol_.empty()) return put(out, symbol_);
    const std::uint32_t value = word_.get(is_long ? 64 : 32, 32);
    const auto number = static_cast<std::int32_t>(value);
    out = is_optional && number >= -16 && number <= 64 ? put(out, "lit(", number, ")")
                                                       : put(out, Hex{value});
    if (!writer_.options_.floats || opcode_.literal == Opcode::Float::kNone) return out;
    return write_float_comment(out, value, opcode_.literal);
  }

  [[gnu::always_inline]] char* bare(char* out, unsigned code, unsigned width) const {
    if (code == gcn::kLiteralCode) [[unlikely]]
      return literal(out, true);
    out = writer_.names_.write(out, code, width);
    return put_if(out, marks_halves_ && code - kFirstFloat < (generation_ >= 8 ? 9U : 8U), "s");
  }

  /// Nothing if its width is zero.
  [[gnu::always_inline]] char* operand(char* out, unsigned code, unsigned width) const {
    return width == 0 ? out : put(bare(put(out, " "), code, width), ",");
  }
  [[gnu::always_inline]] char* vgprs(char* out, unsigned start, unsigned width) const {
    return operand(out, kFirstVgpr + field(start, 8), width);
  }

  template <typename Write>
  static char* decorated(char* out, Decoration decoration, const Write& write) {
    out = put_if(put_if(put(out, " "), decoration.sign_extended, "sext("), decoration.negated, "-");
    out = write(put_if(out, decoration.absolute, "abs("));
    return put(put_if(put_if(out, decoration.absolute, ")"), decoration.sign_extended, ")"), ",");
  }

  char* source(char* out, unsigned index, unsigned code, Decoration decoration) const {
    const unsigned width = opcode_.sources[index];
    if (!decoration.any() || width == 0) [[likely]]
      return operand(out, code, width);
    return decorated(out, decoration, [&](char* at) { return bare(at, code, width); });
  }

  char* result(char* out, unsigned start) const {
    return operand(out, field(start, 8) + (opcode_.has_scalar_result ? 0 : kFirstVgpr),
                   opcode_.result);
  }

  // Scalar instructions

  char* scalar_alu(char* out) const {
    out = operand(operand(out, field(16, 7), opcode_.result), field(0, 8), opcode_.sources[0]);
    out = has(Trait::kNumber) ? put(out, " ", Hex{field(8, 8)})
                              : end_operands(operand(out, field(8, 8), opcode_.sources[1]));
    if (is(Encoding::kSopc)) return out;
    out = put_unused(out, opcode_.result != 0, " sdst=", field(16, 7));
    return put_unused(out, has_source(0), " ssrc=", field(0, 8));
  }

  char* immediate(char* out) const {
    const unsigned value = field(0, 16);
    if (has(Trait::kOptionalNumber) && value == 0) return out;
    out = put(out, " ");
    switch (opcode_.trait) {
      case Trait::kBranch:
        return put(out, symbol_);
      case Trait::kWait:
        return write_counters(out, generation_, value);
      case Trait::kMessage:
        return write_message(out, generation_, value);
      case Trait::kGetRegister:
      case Trait::kSetRegister:
        return write_hardware_register(out, generation_, value);
      default:
        return put(out, Hex{value});
    }
  }

  char* sopk(char* out) const {
    if (has(Trait::kSetRegister)) {
      out = put(immediate(out), ",");
      out = has_source(0) ? literal(put(out, " "), false)
                          : end_operands(operand(out, field(16, 7), opcode_.result));
    } else {
      out = immediate(operand(out, field(16, 7), opcode_.result));
    }
    return put_unused(out, opcode_.result != 0, " sdst=", field(16, 7));
  }

  char* smrd(char* out) const {
    out = operand(operand(out, field(15, 7), opcode_.result), 2 * field(9, 6), opcode_.sources[0]);
    if (has_source(0))
      return bit(8) ? put(out, " ", Hex{field(0, 8)}) : end_operands(operand(out, field(0, 8), 1));
    out = put_unused(end_operands(out), opcode_.result != 0, " sdst=", field(15, 7));
    out =
        put_unused(put_unused(out, false, " sbase=", field(9, 6)), false, " offset=", field(0, 8));
    return flag(out, 8, " imm=1");
  }

  char* smem(char* out) const {
    constexpr unsigned kNull = 125;
    const unsigned offset = field(32, generation_ == 9 ? 21 : 20);
    const bool has_register =
        generation_ == 10 ? field(57, 7) != kNull : generation_ == 9 && bit(14);
    const bool has_number = generation_ == 10 || bit(17);
    out = has(Trait::kNumber) ? put(out, " ", Hex{field(6, 7)}, ",")
                              : operand(out, field(6, 7), opcode_.result);
    out = operand(out, 2 * field(0, 6), opcode_.sources[0]);
    if (has_source(0)) {
      out = has_register ? operand(out, field(57, 7), 1)
            : has_number ? put(out, " ", Hex{offset})
                         : operand(out, field(32, 8), 1);
    }
    out = flag(end_operands(out), 16, " glc");
    out = put_if(put_if(out, generation_ >= 9 && bit(15), " nv"), generation_ == 10 && bit(14),
                 " dlc");
    out = put_if(out, has_source(0) && has_register && generation_ == 9 && has_number,
                 " offset:", Hex{offset});
    out = put_unused(out, opcode_.result != 0, " sdata=", field(6, 7));
    if (has_source(0)) return out;
    out = put_if(put_unused(out, false, " sbase=", field(0, 6)), bits_ >> 32 != 0,
                 " offset=", Hex{offset});
    return put_if(out, generation_ < 10 && bit(17), " imm=1");
  }

  // Vector instructions of 32 bits, and those with SDWA or DPP behind them

  struct Source {
    unsigned code;
    Decoration decoration;
  };

  [[gnu::always_inline]] char* vector_operands(char* out, unsigned mask, unsigned mask_width,
                                               const Source& first, const Source& second) const {
    out = is(Encoding::kVopc) ? operand(out, mask, mask_width) : result(out, 17);
    out = source(operand(out, kVcc, opcode_.carry), 0, first.code, first.decoration);
    if (has(Trait::kLiteralSecond)) out = put(literal(put(out, " "), false), ",");
    out = source(out, 1, second.code, second.decoration);
    if (has(Trait::kLiteralLast)) return literal(put(out, " "), false);
    out = end_operands(operand(out, kVcc, opcode_.sources[2]));
    if (has_source(0)) return out;
    return put_unused(put_unused(out, opcode_.result != 0, " vdst=", field(17, 8)), false,
                      " src0=", field(0, 9));
  }

  Source second_source(Decoration decoration = {}, bool is_scalar = false) const {
    return {field(9, 8) + (is_scalar || opcode_.has_scalar_second ? 0 : kFirstVgpr), decoration};
  }

  char* vector_alu(char* out) const {
    const unsigned code = field(0, 9);
    if (writer_.is_escape(code)) [[unlikely]]
      return code == 0xf9 ? sdwa(out) : code == 0xfa ? dpp(out) : dpp8(out);
    return vector_operands(out, kVcc, opcode_.result, {code}, second_source());
  }

  char* unused_decoration(char* out, unsigned index, Decoration decoration) const {
    if (has_source(index)) return out;
    out = put_if(out, decoration.sign_extended, " sext", index);
    return put_if(put_if(out, decoration.negated, " neg", index), decoration.absolute, " abs",
                  index);
  }

  [[gnu::noinline]] char* sdwa(char* out) const {
    constexpr unsigned kDword = 6;
    constexpr std::string_view kSelections[] = {"byte0", "byte1", "byte2", "byte3",
                                                "word0", "word1", "dword", "invalid"};
    constexpr std::string_view kUnused[] = {"pad", "sext", "preserve", "invalid"};
    const bool has_scalars = generation_ >= 9;
    const bool has_mask_field = has_scalars && is(Encoding::kVopc);
    const Source first{field(32, 8) + (has_scalars && bit(55) ? 0 : kFirstVgpr),
                       {bit(52), bit(53), bit(51)}};
    const Source second = second_source({bit(60), bit(61), bit(59)}, has_scalars && bit(63));
    out = has_mask_field && bit(47) ? vector_operands(out, field(40, 7), 2, first, second)
                                    : vector_operands(out, kVcc, opcode_.result, first, second);
    if (!has_mask_field) {
      out = flag(put_output_modifier(out, has_scalars ? field(46, 2) : 0), 45, " clamp");
      out = put_if(out, field(40, 3) != kDword, " dst_sel:", kSelections[field(40, 3)]);
      out = put_if(out, field(43, 2) != 0, " dst_unused:", kUnused[field(43, 2)]);
    }
    out = put_if(out, has_source(0) && field(48, 3) != kDword,
                 " src0_sel:", kSelections[field(48, 3)]);
    out = put_if(out, has_source(1) && field(56, 3) != kDword,
                 " src1_sel:", kSelections[field(56, 3)]);
    out = unused_decoration(unused_decoration(out, 0, first.decoration), 1, second.decoration);
    const bool is_evident = (!has_mask_field && field(40, 5) != kDword) || field(48, 3) != kDword ||
                            field(56, 3) != kDword || first.decoration.sign_extended ||
                            second.decoration.sign_extended;
    return put_if(out, !is_evident, " sdwa");
  }

  [[gnu::noinline]] char* dpp(char* out) const {
    const Source first{kFirstVgpr + field(32, 8), {bit(52), bit(53)}};
    const Source second = second_source({bit(54), bit(55)});
    out = write_dpp_control(vector_operands(out, kVcc, opcode_.result, first, second), generation_,
                            field(40, 9));
    out =
        put(flag(out, 51, " bound_ctrl"), " bank_mask:", field(56, 4), " row_mask:", field(60, 4));
    out = put_if(out, generation_ == 10 && bit(50), " fi");
    return unused_decoration(unused_decoration(out, 0, first.decoration), 1, second.decoration);
  }

  [[gnu::noinline]] char* dpp8(char* out) const {
    out = vector_operands(out, kVcc, opcode_.result, {kFirstVgpr + field(32, 8)}, second_source());
    return put_if(put_list(out, " dpp8:", field(40, 24), 8, 3), field(0, 9) == 0xea, " fi");
  }

  char* vintrp(char* out) const {
    out = vgprs(out, 18, 1);
    out = has(Trait::kParameter) ? put(write_parameter(put(out, " "), field(0, 8)), ",")
                                 : vgprs(out, 0, 1);
    return write_attribute(put(out, " "), field(10, 6), field(8, 2));
  }

  // Vector instructions of 64 bits

  unsigned long_source(unsigned index) const { return field(32 + 9 * index, 9); }
  Decoration long_decoration(unsigned index, unsigned absolute) const {
    return {bit(61 + index), (absolute >> index & 1) != 0};
  }
  unsigned source_count() const {
    return has_source(2) ? 3 : has_source(1) ? 2 : has_source(0) ? 1 : 0;
  }
  bool is_interpolation() const { return has(Trait::kAttribute) || has(Trait::kParameter); }

  char* unused_sources(char* out, unsigned absolute) const {
    constexpr std::string_view kNames[] = {" src0=", " vsrc1=", " vsrc2="};
    for (unsigned i = source_count(); i < 3; ++i) {
      out = put_unused(out, false, kNames[i], long_source(i));
      out = put_if(put_if(out, (absolute >> i & 1) != 0, " abs", i), bit(61 + i), " neg", i);
    }
    return out;
  }

  char* interpolation(char* out, unsigned absolute) const {
    out = has(Trait::kParameter)
              ? decorated(out, long_decoration(1, absolute),
                          [&](char* at) { return write_parameter(at, long_source(1)); })
              : source(out, 1, long_source(1), long_decoration(1, absolute));
    out = put(write_attribute(put(out, " "), field(32, 6), field(38, 2)), ",");
    return flag(end_operands(source(out, 2, long_source(2), long_decoration(2, absolute))), 40,
                " high");
  }

  /// Whether nothing but a `vop3` behind it tells the line from that of the short encoding.
  bool reads_as_short(bool has_modifiers) const {
    if (opcode_.has_fixed_literal()) return true;
    if (opcode_.short_encoding == Encoding::kNone || has_modifiers || field(59, 5) != 0)
      return false;
    const bool has_vgpr = long_source(1) >= kFirstVgpr;
    switch (opcode_.short_encoding) {
      case Encoding::kVopc:
        return field(0, 8) == kVcc && has_vgpr && long_source(2) == 0;
      case Encoding::kVop1:
        return field(41, 18) == 0;
      case Encoding::kVintrp:
        return !bit(40) && has_vgpr != has(Trait::kParameter) && long_source(2) == 0;
      default:
        return has_vgpr != opcode_.has_scalar_second &&
               long_source(2) == (has_source(2) ? kVcc : 0) &&
               ((opcode_.carry == 0 && !opcode_.has_idle_carry) || field(8, 7) == kVcc);
    }
  }

  char* vop3(char* out) const {
    const bool has_carry = opcode_.carry != 0;
    const bool has_carry_field = has_carry || opcode_.has_idle_carry;
    const unsigned absolute = has_carry_field || !opcode_.is_known() ? 0 : field(8, 3);
    const unsigned selection = has_carry_field || generation_ < 9 ? 0 : field(11, 4);
    const bool is_clamped =
        generation_ >= 8 ? bit(15) : !has_carry && opcode_.is_known() && bit(11);
    out = operand(result(out, 0), field(8, 7), opcode_.carry);
    if (is_interpolation()) [[unlikely]] {
      out = interpolation(out, absolute);
    } else {
      // A mask of lanes has no sign.
      const bool has_mask =
          opcode_.short_encoding == Encoding::kVop2 && !opcode_.has_fixed_literal();
      for (unsigned i = 0; i < 3; ++i)
        out = source(out, i, long_source(i),
                     i == 2 && has_mask ? Decoration() : long_decoration(i, absolute));
      out = end_operands(out);
    }
    const unsigned count = std::max(source_count(), 1U);
    const unsigned used = (1U << count) - 1;
    const bool selects_unused = (selection & 7 & ~used) != 0;
    if (selection != 0 && !selects_unused)
      out = put_list(out, " op_sel:", (selection & used) | selection >> 3 << count, count + 1);
    out = put_if(put_output_modifier(out, field(59, 2)), is_clamped, " clamp");
    out = unused_sources(put_unused(out, opcode_.result != 0, " dst=", field(0, 8)), absolute);
    out = put_if(out, selects_unused, " op_sel=", Hex{selection});
    return put_if(out, reads_as_short(is_clamped || (absolute | selection) != 0), " vop3");
  }

  char* vop3p(char* out) const {
    const unsigned count = source_count();
    const unsigned used = (1U << count) - 1;
    const unsigned high = field(59, 2) | field(14, 1) << 2;
    out = result(out, 0);
    for (unsigned i = 0; i < 3; ++i) out = source(out, i, long_source(i), {});
    out = end_operands(out);
    const bool selects_unused = (field(11, 3) & ~used) != 0;
    if (field(11, 3) != 0 && !selects_unused) out = put_list(out, " op_sel:", field(11, 3), count);
    if ((high & used) != used) out = put_list(out, " op_sel_hi:", high, count);
    if ((field(61, 3) & used) != 0) out = put_list(out, " neg_lo:", field(61, 3), count);
    if ((field(8, 3) & used) != 0) out = put_list(out, " neg_hi:", field(8, 3), count);
    out = unused_sources(flag(out, 15, " clamp"), 0);
    return put_if(out, selects_unused, " op_sel=", Hex{field(11, 4)});
  }

  // Memory

  char* ds(char* out) const {
    out = vgprs(vgprs(out, 56, opcode_.result), 32, opcode_.sources[0]);
    out = end_operands(vgprs(vgprs(out, 40, opcode_.sources[1]), 48, opcode_.sources[2]));
    if (has(Trait::kTwoOffsets)) {
      out = put_if(out, field(0, 8) != 0, " offset0:", field(0, 8));
      out = put_if(out, field(8, 8) != 0, " offset1:", field(8, 8));
    } else {
      out = put_if(out, field(0, 16) != 0, " offset:", field(0, 16));
    }
    out = flag(out, generation_ == 8 || generation_ == 9 ? 16 : 17, " gds");
    out = put_unused(out, has_source(0), " vaddr=", field(32, 8));
    out = put_unused(out, has_source(1), " vdata0=", field(40, 8));
    out = put_unused(out, has_source(2), " vdata1=", field(48, 8));
    return put_unused(out, opcode_.result != 0, " vdst=", field(56, 8));
  }

  char* flat(char* out) const {
    enum Segment : std::uint8_t { kFlat, kScratch, kGlobal };
    const unsigned segment =
        generation_ < 9 || !opcode_.is_known() ? unsigned{kFlat} : field(14, 2);
    const unsigned base = field(48, 7);
    const bool has_base = base != (generation_ == 10 ? 0x7d : 0x7f);
    const bool has_status = generation_ < 9 && bit(55);
    out = vgprs(out, 56, opcode_.result + (opcode_.result != 0 && has_status ? 1 : 0));
    out = segment == kScratch && has_base
              ? put(out, " off,")
              : vgprs(out, 32, segment == kScratch || (segment == kGlobal && has_base) ? 1 : 2);
    out = vgprs(out, 40, opcode_.sources[1]);
    if (segment != kFlat)
      out = has_base ? operand(out, base, segment == kGlobal ? 2 : 1) : put(out, " off");
    out = end_operands(out);
    if (generation_ >= 9) {
      // On gfx10 clrxdisasm leaves out the sign bit.
      const bool is_signed = generation_ == 9 && segment != kFlat;
      const int offset = is_signed ? gcn::sign_extended(field(0, 13), 13)
                                   : static_cast<int>(field(0, generation_ == 9 ? 12 : 11));
      out = put_if(out, offset != 0, " inst_offset:", offset);
      out = generation_ == 9 ? flag(out, 13, " lds") : flag(out, 12, " dlc");
    }
    out = flag(flag(flag(out, 16, " glc"), 17, " slc"), 55, generation_ >= 9 ? " nv" : " tfe");
    out = put_unused(out, has_source(1), " vdata=", field(40, 8));
    out = put_unused(out, opcode_.result != 0, " vdst=", field(56, 8));
    return put_if(out, generation_ == 10 && segment == kFlat && has_base,
                  " saddr=", Hex{field(48, 8)});
  }

  char* buffer(char* out) const {
    const bool is_typed = is(Encoding::kMtbuf);
    const bool is_address64 = generation_ < 8 && bit(15);
    const bool has_data = opcode_.result != 0;
    const bool has_resource = has_source(1);
    if (has_data)
      out = vgprs(vgprs(out, 40, opcode_.result + field(55, 1)), 32,
                  is_address64 || field(12, 2) == 3 ? 2 : 1);
    if (has_resource) out = operand(operand(out, 4 * field(48, 5), 4), field(56, 8), 1);
    out = flag(flag(end_operands(out), 12, " offen"), 13, " idxen");
    out = flag(put_if(out, field(0, 12) != 0, " offset:", field(0, 12)), 14, " glc");
    out = flag(out, !is_typed && (generation_ == 8 || generation_ == 9) ? 17 : 54, " slc");
    out = put_if(put_if(out, is_address64, " addr64"), generation_ == 10 && bit(15), " dlc");
    out = flag(put_if(out, !is_typed && bit(16), " lds"), 55, " tfe");
    if (is_typed) return write_buffer_format(out, generation_, field(19, 7));
    out = put_unused(put_unused(out, has_data, " vaddr=", field(32, 8)), has_data,
                     " vdata=", field(40, 8));
    return put_unused(put_unused(out, has_resource, " srsrc=", field(48, 5)), has_resource,
                      " soffset=", field(56, 8));
  }

  struct Dimension {
    std::string_view name;
    unsigned coordinates;
    unsigned gradients;
  };

  static constexpr Dimension kDimensions[] = {
      {"1d", 1, 2},       {"2d", 2, 4},       {"3d", 3, 6},      {"cube", 3, 4},
      {"1d_array", 2, 2}, {"2d_array", 3, 4}, {"2d_msaa", 3, 4}, {"2d_msaa_array", 4, 4}};

  char* image_addresses(char* out) const {
    // Before gfx10 the word does not say how many there are.
    if (generation_ < 10)
      return vgprs(out, 32,
                   std::max(4U, 1U + opcode_.other_addresses + (opcode_.has_gradients ? 2 : 0)));
    const Dimension& dimension = kDimensions[field(3, 3)];
    const unsigned count = dimension.coordinates + opcode_.other_addresses +
                           (opcode_.has_gradients ? dimension.gradients : 0);
    if (field(1, 2) == 0) return vgprs(out, 32, count);
    out = put(out, " [v", field(32, 8));
    for (unsigned i = 0; i + 1 < count && i < 4 * field(1, 2); ++i)
      out = put(out, ",v", word_.get(64 + 8 * i, 8));
    return put(out, "],");
  }

  [[gnu::noinline]] char* image(char* out) const {
    const unsigned mask = field(8, 4);
    const bool has_sampler = has(Trait::kSampler) || has(Trait::kGather);
    unsigned data = has(Trait::kGather) ? 4 : std::max(std::popcount(mask), 1);
    if (generation_ >= 9 && bit(63)) data = (data + 1) / 2;
    out = image_addresses(vgprs(out, 40, data + field(16, 1)));
    out = operand(out, 4 * field(48, 5), generation_ != 9 && bit(15) ? 4 : 8);
    out = end_operands(operand(out, 4 * field(53, 5), has_sampler ? 4 : 0));
    out = put_if(out, mask != 1, " dmask:", mask);
    out = put_if(out, generation_ == 10, " dim:", kDimensions[field(3, 3)].name);
    out = put_if(flag(out, 12, " unorm"), generation_ == 10 && bit(7), " dlc");
    out = flag(flag(flag(out, 13, " glc"), 25, " slc"), 15, generation_ == 9 ? " a16" : " r128");
    out = put_if(flag(flag(out, 16, " tfe"), 17, " lwe"), generation_ < 10 && bit(14), " da");
    return put_unused(put_if(out, generation_ >= 8 && bit(63), " d16"), has_sampler,
                      " ssamp=", field(53, 5));
  }

  [[gnu::noinline]] char* exports(char* out) const {
    const bool is_packed = bit(10);
    unsigned used = 0;
    out = put(write_export_target(put(out, " "), field(4, 6)), ",");
    for (unsigned i = 0; i < 4; ++i) {
      const unsigned index = is_packed ? i / 2 : i;
      out = bit(i) ? vgprs(out, 32 + 8 * index, 1) : put(out, " off,");
      used |= field(i, 1) << index;
    }
    out = flag(flag(flag(end_operands(out), 11, " done"), 10, " compr"), 12, " vm");
    for (unsigned i = 0; i < 4; ++i)
      out = put_if(out, (used >> i & 1) == 0 && field(32 + 8 * i, 8) != 0, " vsrc", i, "=",
                   Hex{field(32 + 8 * i, 8)});
    return out;
  }

  InstructionWriter& writer_;
  const Opcode& opcode_;
  const gcn::Word& word_;
  std::uint64_t bits_;
  unsigned generation_;
  bool marks_halves_;  // `0.5s`: the constant has single precision
  std::string_view symbol_;
};

unsigned InstructionWriter::count_all_dwords(const Opcodes::Head& head, std::uint64_t bits) const {
  const auto is_literal = [&](unsigned start, unsigned mask) {
    return (bits >> start & mask) == gcn::kLiteralCode;
  };
  switch (head.encoding) {
    case Encoding::kSop2:
    case Encoding::kSopc:
      return 1 + (is_literal(0, 255) | is_literal(8, 255));
    case Encoding::kSop1:
      return 1 + is_literal(0, 255);
    case Encoding::kSmrd:
      return 1 + (generation_ == 7 && is_literal(0, 511) && (bits >> 26 & 1) == 0);
    case Encoding::kVop2:
    case Encoding::kVop1:
    case Encoding::kVopc:
      return head.dwords == 2 ? 2 : 1 + (is_literal(0, 511) | is_escape(bits & 511));
    case Encoding::kVop3:
    case Encoding::kVop3p:
      return 2 + (generation_ == 10 &&
                  (is_literal(32, 511) | is_literal(41, 511) | is_literal(50, 511)));
    case Encoding::kMimg:
      return 2 + (generation_ == 10 ? bits >> 1 & 3 : 0);
    default:
      return head.dwords;
  }
}

char* InstructionWriter::write(char* out, const Opcode& opcode, const gcn::Word& word,
                               std::string_view symbol) {
  std::memcpy(out, opcode.name.data(), Opcode::kNameRoom);
  char* operands = out + std::max<std::size_t>(opcode.name_size, kNameColumns);
  char* end = Line(*this, opcode, word, symbol).write(operands);
  // Only a buffer instruction keeps the blanks behind a name that stands alone.
  return end == operands && opcode.encoding != Encoding::kMubuf ? out + opcode.name_size : end;
}

}  // namespace unkern::clrx
