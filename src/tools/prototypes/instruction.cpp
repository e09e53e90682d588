// Most of this is about reads that are none. `xor edx, edx` does not depend on edx, nor `cvtsi2sd`
// on the half of its register that it keeps, and taking either for a read would invent an argument.

#include "tools/prototypes/instruction.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>

#include "support/fail.h"

namespace unkern::prototypes {
namespace {

// Debian has Zydis only as a shared library. It is loaded on first use, so that every other command
// starts sooner, and runs where it is not installed.
struct Zydis {
  static const Zydis& get() {
    static const Zydis kZydis;
    return kZydis;
  }

  Zydis() {
    void* library = ::dlopen(UNKERN_ZYDIS, RTLD_NOW);
    if (library == nullptr)
      fail("reading x86-64 code needs Zydis: ", ::dlerror());  // NOLINT(concurrency-mt-unsafe)
    const auto find = [&]<typename Function>(const char* name, Function*& function) {
      function = reinterpret_cast<Function*>(::dlsym(library, name));
      if (function == nullptr) fail(UNKERN_ZYDIS " has no ", name);
    };
    decltype(&ZydisDecoderInit) init = nullptr;
    find("ZydisDecoderInit", init);
    find("ZydisDecoderDecodeInstruction", decode_instruction);
    find("ZydisDecoderDecodeOperands", decode_operands);
    find("ZydisRegisterGetLargestEnclosing", largest_enclosing);
    init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  }

  ZydisDecoder decoder{};
  decltype(&ZydisDecoderDecodeInstruction) decode_instruction;
  decltype(&ZydisDecoderDecodeOperands) decode_operands;
  decltype(&ZydisRegisterGetLargestEnclosing) largest_enclosing;
};

Register followed(ZydisRegister name) {
  static const auto kTable = [] {
    std::array<Register, ZYDIS_REGISTER_MAX_VALUE + 1> table{};
    for (std::size_t i = 0; i < table.size(); ++i) {
      const int whole =
          Zydis::get().largest_enclosing(ZYDIS_MACHINE_MODE_LONG_64, static_cast<ZydisRegister>(i));
      const auto among = [&](int first) { return whole >= first && whole < first + 16; };
      table[i] = among(ZYDIS_REGISTER_RAX)    ? whole - ZYDIS_REGISTER_RAX
                 : among(ZYDIS_REGISTER_ZMM0) ? whole - ZYDIS_REGISTER_ZMM0 + kXmm0
                                              : kNoRegister;
    }
    return table;
  }();
  return kTable[name];
}

Operand lower_operand(const ZydisDecodedOperand& from, Address next) {
  Operand to{.size = static_cast<std::uint8_t>(std::min(from.size / 8, 64)),
             .is_read = (from.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
             .is_written = (from.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
             .is_by_product = from.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN};
  if (from.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    to.base = followed(from.reg.value);
    if (to.base != kNoRegister) to.kind = Operand::Kind::kRegister;
    if (from.reg.value >= ZYDIS_REGISTER_AH && from.reg.value <= ZYDIS_REGISTER_BH) to.size = 2;
  } else if (from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    to.kind = Operand::Kind::kImmediate;
    to.number = from.imm.value.u + (from.imm.is_relative != 0 ? next : 0);
  } else if (from.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    const bool is_global = from.mem.base == ZYDIS_REGISTER_RIP;
    const bool is_local =
        from.mem.segment == ZYDIS_REGISTER_FS || from.mem.segment == ZYDIS_REGISTER_GS;
    to.kind = is_global  ? Operand::Kind::kGlobal
              : is_local ? Operand::Kind::kThreadLocal
                         : Operand::Kind::kMemory;
    to.base = followed(from.mem.base);
    to.index = followed(from.mem.index);
    to.scale = from.mem.scale;
    to.number = from.mem.disp.value + (is_global ? next : 0);
  }
  return to;
}

// clang-format off
#define IS(name) case ZYDIS_MNEMONIC_##name:
#define IS_EITHER(name) IS(name) IS(V##name)

Op op_of(const ZydisDecodedInstruction& from) {
  switch (from.mnemonic) {
    IS(NOP) IS(ENDBR64) IS(VZEROUPPER) return Op::kNothing;
    IS(MOV) IS_EITHER(MOVD) IS_EITHER(MOVQ) IS_EITHER(MOVSS) IS_EITHER(MOVAPS) IS_EITHER(MOVAPD)
    IS_EITHER(MOVUPS) IS_EITHER(MOVUPD) IS_EITHER(MOVDQA) IS_EITHER(MOVDQU) IS(VMOVSD)
      return Op::kMove;
    IS(MOVSD) return from.meta.category == ZYDIS_CATEGORY_STRINGOP ? Op::kRepeat : Op::kMove;
    IS(MOVZX) IS(MOVSX) IS(MOVSXD) IS(CDQE) IS(CWDE) return Op::kExtend;
    IS(XCHG) return Op::kExchange;
    IS(LEA) return Op::kLoadAddress;
    IS(ADD) return Op::kAdd;
    IS(SUB) return Op::kSubtract;
    IS(AND) return Op::kAnd;
    IS(OR) IS(XOR) return Op::kBitwise;
    IS(MUL) IS(IMUL) IS(IDIV) IS(MULX) IS_EITHER(CVTSI2SS) IS_EITHER(CVTSI2SD) return Op::kMultiply;
    IS(SHL) IS(SHR) IS(SAR) IS(DIV) IS(NEG) return Op::kShift;
    IS(CMP) return Op::kCompare;
    IS(TEST) return Op::kTest;
    IS_EITHER(XORPS) IS_EITHER(XORPD) IS_EITHER(ANDPS) IS_EITHER(ANDPD) IS_EITHER(ORPS)
    IS_EITHER(ORPD) IS_EITHER(ANDNPS) IS_EITHER(ANDNPD) IS_EITHER(BLENDVPS) IS_EITHER(BLENDVPD)
      return Op::kFloatMask;
    IS(PUSH) IS(PUSHFQ) return Op::kPush;
    IS(POP) IS(POPFQ) return Op::kPop;
    IS(LEAVE) return Op::kLeave;
    IS(SYSCALL) return Op::kSystemCall;
    IS(UD0) IS(UD1) IS(UD2) IS(HLT) IS(INT3) return Op::kTrap;
    IS(CALL) return Op::kCall;
    IS(JMP) return Op::kJump;
    IS(RET) return Op::kReturn;
    IS(XEND) IS(XABORT) return Op::kOther;
    default: break;
  }
  switch (from.meta.category) {
    case ZYDIS_CATEGORY_COND_BR: return Op::kBranch;
    case ZYDIS_CATEGORY_CMOV: return Op::kSelect;
    case ZYDIS_CATEGORY_SETCC: return Op::kSetByte;
    case ZYDIS_CATEGORY_STRINGOP: return Op::kRepeat;
    default: return Op::kOther;
  }
}

Condition condition_of(ZydisMnemonic mnemonic) {
  switch (mnemonic) {
    IS(JL) IS(JLE) IS(JNL) IS(JNLE) IS(JS) IS(JNS) IS(SETL) IS(SETLE) IS(SETNL) IS(SETNLE)
    IS(CMOVL) IS(CMOVLE) IS(CMOVNL) IS(CMOVNLE) IS(CMOVS) IS(CMOVNS) return Condition::kSigned;
    IS(JNBE) IS(SETNBE) IS(CMOVNBE) return Condition::kAbove;
    IS(JBE) IS(SETBE) IS(CMOVBE) return Condition::kAtMost;
    IS(JNB) IS(SETNB) IS(CMOVNB) return Condition::kAtLeast;
    IS(JB) IS(SETB) IS(CMOVB) return Condition::kBelow;
    default: return Condition::kOther;
  }
}

std::int8_t x87_pushes_of(ZydisMnemonic mnemonic) {
  switch (mnemonic) {
    IS(FLD) IS(FILD) IS(FLD1) IS(FLDZ) IS(FLDPI) IS(FLDL2E) IS(FLDL2T) IS(FLDLG2) IS(FLDLN2)
    IS(FPTAN) IS(FSINCOS) IS(FXTRACT) return 1;
    IS(FSTP) IS(FISTP) IS(FISTTP) IS(FADDP) IS(FSUBP) IS(FSUBRP) IS(FMULP) IS(FDIVP) IS(FDIVRP)
    IS(FCOMP) IS(FCOMIP) IS(FUCOMP) IS(FUCOMIP) IS(FPATAN) IS(FYL2X) IS(FYL2XP1) IS(FFREEP) return -1;
    IS(FCOMPP) IS(FUCOMPP) return -2;
    default: return 0;
  }
}

// Whether one register as both sources gives a result that does not depend on it.
bool cancels_itself(ZydisMnemonic mnemonic) {
  switch (mnemonic) {
    IS(XOR) IS(SUB) IS(SBB) IS_EITHER(PXOR) IS(VPXORD) IS(VPXORQ) IS_EITHER(XORPS) IS_EITHER(XORPD)
    IS_EITHER(PCMPEQB) IS_EITHER(PCMPEQW) IS_EITHER(PCMPEQD) IS_EITHER(PCMPEQQ) IS(VPTERNLOGD)
      return true;
    default: return false;
  }
}

// Whether it fills the low lane anew, and has its first source only for the other lanes.
bool only_merges(ZydisMnemonic mnemonic, const Instruction& to) {
  const Operand& last = to.operands[to.count - 1];
  switch (mnemonic) {
    IS_EITHER(CVTSI2SS) IS_EITHER(CVTSI2SD) IS_EITHER(CVTSS2SD) IS_EITHER(CVTSD2SS) IS(VCVTUSI2SS)
    IS(VCVTUSI2SD) IS_EITHER(SQRTSS) IS_EITHER(SQRTSD) IS_EITHER(ROUNDSS) IS_EITHER(ROUNDSD)
    IS_EITHER(RCPSS) IS_EITHER(RSQRTSS) IS_EITHER(MOVHLPS) IS_EITHER(MOVLPS) IS_EITHER(MOVLPD)
    IS_EITHER(MOVSS) IS_EITHER(MOVSD) return true;
    IS_EITHER(PINSRB) IS_EITHER(PINSRW) IS_EITHER(PINSRD) IS_EITHER(PINSRQ) return last.number == 0;
    default: return false;
  }
}

// The low bytes that count, in the sources and the result of the shuffles that compilers use on scalars.
struct Shuffled {
  std::uint8_t source;
  std::uint8_t result;
};

Shuffled shuffled_sizes(ZydisMnemonic mnemonic, const Instruction& to) {
  const std::uint64_t lanes = to.operands[to.count - 1].number & 0xff;
  switch (mnemonic) {
    IS_EITHER(UNPCKLPS) IS_EITHER(MOVSLDUP) return {4, 8};
    IS_EITHER(INSERTPS) return (lanes & 0x20) == 0 ? Shuffled{4, 8} : Shuffled{8, 16};
    IS_EITHER(UNPCKLPD) IS_EITHER(MOVLHPS) IS_EITHER(MOVHPS) IS_EITHER(MOVHPD) IS_EITHER(PUNPCKLQDQ)
      return {8, 16};
    IS_EITHER(MOVSHDUP) return {8, 4};
    IS_EITHER(SHUFPS) IS_EITHER(PSHUFD) IS(VPERMILPS)
      if (lanes == 0x55 || lanes == 0xe5) return {8, 4};
      // A shuffle of two floats leaves the upper lanes where they are.
      if (lanes == 0xe0) return {4, 8};
      if (lanes == 0xe1) return {8, 8};
      return {static_cast<std::uint8_t>(lanes == 0 ? 4 : (lanes & 0xaa) == 0 ? 8 : 16), 16};
    IS_EITHER(MOVHLPS) IS_EITHER(UNPCKHPD) return {16, 8};
    default: return {};
  }
}

#undef IS_EITHER
#undef IS
// clang-format on

void drop_false_reads(const ZydisDecodedInstruction& from, Instruction& to) {
  auto& operands = to.operands;
  const std::size_t first_source = from.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ? 0 : 1;
  const Operand& second_source = operands[first_source + 1];
  if (cancels_itself(from.mnemonic) && operands[first_source].is_register() &&
      second_source.is(operands[first_source].base)) {
    to.op = Op::kClear;
    operands[1].number = from.mnemonic == ZYDIS_MNEMONIC_SBB ? -1 : 0;
  } else if (from.mnemonic == ZYDIS_MNEMONIC_OR && operands[0].is_register() &&
             operands[1].kind == Operand::Kind::kImmediate && ~operands[1].number == 0) {
    to.op = Op::kClear;
  } else if (from.mnemonic == ZYDIS_MNEMONIC_CPUID) {
    for (Operand& operand : operands) operand.is_read = operand.is(kRax);
  } else if (to.count > first_source + 1 && operands[0].is_register() &&
             only_merges(from.mnemonic, to)) {
    operands[0].is_read = false;
    if (first_source == 1) {
      std::shift_left(operands.begin() + 1, operands.end(), 1);
      --to.count;
    }
  }
}

// Zydis gives the part of a vector register that an instruction touches, not how much of it counts.
void size_vectors(const ZydisDecodedInstruction& from, Instruction& to) {
  const auto [size, result_size] = shuffled_sizes(from.mnemonic, to);
  if (size == 0 || !to.operands[0].is_register()) return;
  to.result_size = result_size;
  for (Operand& operand : to.operands) {
    if (operand.is_register() && is_vector(operand.base)) operand.size = size;
  }
  if (from.mnemonic == ZYDIS_MNEMONIC_MOVHPS || from.mnemonic == ZYDIS_MNEMONIC_MOVHPD ||
      from.mnemonic == ZYDIS_MNEMONIC_MOVLHPS) {
    to.operands[0].is_read = true;
  }
}

// Code that is built for size moves a value with a push and a pop.
void fuse_with_pop(Bytes after, Instruction& push) {
  const bool is_high = !after.empty() && after[0] == 0x41;
  if (after.size() <= std::size_t{is_high} || (after[is_high] & 0xf8) != 0x58) return;
  push.op = Op::kMove;
  push.length += 1 + is_high;
  push.operands[1] = push.operands[0];
  push.operands[0] = {.kind = Operand::Kind::kRegister,
                      .base = static_cast<Register>(8 * is_high + (after[is_high] & 7)),
                      .size = 8,
                      .is_written = true};
  push.count = 2;
}

}  // namespace

void load_decoder() { Zydis::get(); }

Instruction decode(const SharedObject& library, Address address) {
  const Bytes code = library.code_at(address);
  const Zydis& zydis = Zydis::get();
  ZydisDecoderContext context;
  ZydisDecodedInstruction from;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (code.empty() || ZYAN_FAILED(zydis.decode_instruction(&zydis.decoder, &context, code.data(),
                                                           code.size(), &from))) {
    return {};
  }
  Instruction to{.op = op_of(from),
                 .condition = condition_of(from.mnemonic),
                 .length = from.length,
                 .x87_pushes = x87_pushes_of(from.mnemonic)};
  const bool has_hidden = to.op == Op::kOther || to.op == Op::kMultiply || to.op == Op::kShift ||
                          to.op == Op::kExtend || to.op == Op::kRepeat;
  const std::uint8_t count = has_hidden ? from.operand_count : from.operand_count_visible;
  if (count == 0 || to.op == Op::kNothing) return to;
  if (ZYAN_FAILED(zydis.decode_operands(&zydis.decoder, &context, &from, operands.data(), count)))
    return {};

  for (const ZydisDecodedOperand& operand : std::span(operands).first(count)) {
    const Operand lowered = lower_operand(operand, address + from.length);
    if (operand.element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
        operand.element_type == ZYDIS_ELEMENT_TYPE_FLOAT64 ||
        operand.element_type == ZYDIS_ELEMENT_TYPE_FLOAT80) {
      to.float_size = operand.element_size / 8;
    }
    if (lowered.kind != Operand::Kind::kOther && to.count < to.operands.size()) {
      to.operands[to.count++] = lowered;
    } else if (to.op == Op::kMove || to.op == Op::kFloatMask) {
      to.op = Op::kOther;
    }
  }
  if (to.count == 0) return to;
  // `mul` is the one way to a product of 128 bits, and `div` to a quotient.
  for (Operand& operand : to.operands) {
    if (to.op != Op::kRepeat && (operand.is(kRax) || from.mnemonic == ZYDIS_MNEMONIC_MUL))
      operand.is_by_product = false;
  }
  drop_false_reads(from, to);
  size_vectors(from, to);
  if (to.op == Op::kPush) fuse_with_pop(code.subspan(from.length), to);
  return to;
}

std::optional<Address> slot_of_stub(const SharedObject& library, Address address) {
  Instruction first = decode(library, address);
  if (first.op == Op::kNothing) first = decode(library, address + first.length);
  const Operand& target = first.operands[0];
  if (first.op != Op::kJump || target.kind != Operand::Kind::kGlobal) return {};
  return target.number;
}

}  // namespace unkern::prototypes
