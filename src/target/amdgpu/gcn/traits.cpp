// The traits that an instruction's operands and modifiers decide.

#include "support/strings.h"
#include "target/amdgpu/gcn/lifter.h"

namespace unkern::gcn {
namespace hazards {
namespace {

constexpr std::pair<std::uint16_t, Traits> kAluWaitFields[] = {
    {0xf000, kVaVdst}, {0x0e00, kVaSdst}, {0x001c, kVmVsrc}, {0x0002, kVaVcc}, {0x0001, kSaSdst}};

Traits traits_of_scalar(const Lifter::Kind& kind, std::uint32_t word, unsigned major) {
  constexpr std::uint32_t kSopp = 0x17f;
  constexpr std::uint16_t kDeallocVgprs = 3;
  const auto number = static_cast<std::uint16_t>(word);
  Traits traits = 0;
  if (kind.waits == "alu") {
    for (const auto& [mask, trait] : kAluWaitFields) traits |= (number & mask) == 0 ? trait : 0;
  } else if (!kind.waits.empty()) {
    traits = kind.waits == "fields" && number == 0 ? kWaitcnt | kWaitsForAll : kWaitcnt;
  } else if (word >> 23 != kSopp) {
    traits = kind.mnemonic != "s_version" ? kScalarOperation : 0;
  } else if (major >= 11 && kind.mnemonic == "s_sendmsg" && number == kDeallocVgprs) {
    traits = kFreesVgprs;
  }
  return traits;
}

// For gfx9's encodings. LLVM keeps a packed instruction's first op_sel_hi in the bit that otherwise
// selects the upper half of the result, so it waits behind those too.
bool shifts_result(const Lifter::Kind& kind, std::uint64_t word) {
  constexpr unsigned kVop3 = 0x34, kVop3p = 0x1a7, kWholeDword = 6;
  if ((kind.traits & (kMatrix | kAgprRead | kAgprWrite | kLdsCopy)) != 0 || kind.results != 1)
    return false;
  if (kind.is_sdwa) return (word >> 40 & 7) != kWholeDword;
  // Dot products of bytes and nibbles have the bit, and no op_sel.
  if (kind.mnemonic.starts_with("v_dot4") || kind.mnemonic.starts_with("v_dot8")) return false;
  if ((word >> 23 & 0x1ff) == kVop3p) return (word >> 59 & 1) != 0;
  if ((word >> 26 & 0x3f) != kVop3) return false;
  return (word >> 14 & 1) != 0 || (kind.selects == "byte" && (word >> 13 & 1) != 0) ||
         kind.selects == "always";
}

bool is_wide_store(const Lifter::Kind& kind, std::span<const ir::Access> accesses) {
  const auto is_wide_data = [](const ir::Access& access) {
    return access.first < ids::kSgprs && access.count > 2 && !access.writes;
  };
  const auto is_offset = [&](const ir::Access& access) {
    return (kind.traits & kBuffer) != 0 && access.first >= ids::kSgprs && access.count == 1 &&
           access.slot != 'x';
  };
  return (kind.traits & (kVmem | kWritesMemory | kImage)) == (kVmem | kWritesMemory) &&
         std::ranges::any_of(accesses, is_wide_data) && std::ranges::none_of(accesses, is_offset);
}

void take_operand(const Operand& operand, std::size_t index, Lifter::Details& details) {
  if (operand.kind == Operand::Kind::kVgpr) {
    if (operand.text.ends_with(".l")) details.low_halves |= 1U << index;
    if (operand.text.ends_with(".h")) details.high_halves |= 1U << index;
  } else if (operand.text == "src_lds_direct") {
    details.traits |= kEarlyM0;
  } else if (operand.text.starts_with("src_flat_scratch_base")) {
    details.traits |= kScratchBase;
    details.scratch_base |= operand.text.ends_with("hi") ? 2 : 1;
  }
}

}  // namespace
}  // namespace hazards

Lifter::Details Lifter::details_of(const Kind& kind, const Instruction& decoded,
                                   std::span<const Operand> operands,
                                   std::span<const ir::Access> accesses) {
  const std::uint64_t word = decoded.word.parts[0];
  Details details = kind;
  hazards::Traits& traits = details.traits;
  for (std::size_t i = 0; i < operands.size(); ++i) hazards::take_operand(operands[i], i, details);
  bool writes_vgpr = false;
  for (const ir::Access& access : accesses) {
    if (!access.writes || access.first >= ids::kScc) continue;
    writes_vgpr |= access.first < ids::kSgprs;
    if (access.first >= ids::kSgprs) traits |= hazards::kWritesSgpr;
    if (access.first >= ids::kExec) traits |= hazards::kWritesExec;
  }
  if (kind.unit == Unit::kScalar) traits |= hazards::traits_of_scalar(kind, word, processor_.major);
  if (kind.unit == Unit::kVector && writes_vgpr &&
      Versions{940, 1000}.contain(processor_.version()) && hazards::shifts_result(kind, word))
    traits |= hazards::kShiftsResult;
  if (processor_.major < 10 && hazards::is_wide_store(kind, accesses))
    traits |= hazards::kWideStore;
  if ((traits & hazards::kLdsDirect) != 0 && processor_.major >= 12 && (word >> 23 & 1) == 0)
    traits |= hazards::kVmVsrc;  // its wait_vm_vsrc is zero

  // Formats from 2 on have fewer than 8 bits.
  const auto is_narrow = [&](std::string_view mfma, std::string_view wmma) {
    const auto format = find_modifier(decoded, processor_.major == 9 ? mfma : wmma);
    return format && *format != "1" && !format->ends_with('8');
  };
  if (kind.passes != 0 && kind.has("formats") && is_narrow("cbsz:", "matrix_a_fmt:") &&
      is_narrow("blgp:", "matrix_b_fmt:"))
    details.passes /= 2;
  return details;
}

}  // namespace unkern::gcn
