// Instructions as far as they bear on scalar registers and on control flow. Addresses are followed
// through a few instructions of a function, so each is decoded only when it is reached.
#pragma once

#include "ir/properties.h"
#include "target/amdgpu/code_object/references.h"

namespace unkern::amdgpu {

inline constexpr std::string_view kLostCounter =
    "what becomes of the program counter here is not known";

/// On every generation, the scalar encodings that hold branches and s_getpc_b64 begin alike.
inline bool is_scalar_word(const gcn::Instruction& raw) {
  return raw.size == 4 && raw.word.get(28, 4) == 0xb;
}

struct ScalarInstruction : gcn::Instruction {
  std::uint64_t offset = 0;
  std::string_view mnemonic;           // empty for a raw word or data
  std::vector<gcn::Operand> operands;  // VCC and the trap registers are SGPRs, by their codes
  std::uint32_t defs = 0;              // a bit for each operand
  std::uint32_t uses = ~0U;
  ir::Flow flow = ir::Flow::kNext;
  bool is_conditional = false;
  bool is_opaque = false;  // it may read and write any SGPR
  bool writes_scc = false;

  std::uint64_t end() const { return offset + size; }
  /// The first of the registers that an operand names, if they are scalar.
  std::optional<unsigned> sgpr(std::size_t index) const {
    if (index >= operands.size() || operands[index].kind != gcn::Operand::Kind::kSgpr) return {};
    return operands[index].value;
  }
  bool reads(unsigned sgpr) const { return names(uses, sgpr); }
  bool writes(unsigned sgpr) const { return names(defs, sgpr); }
  bool is_copy() const { return (mnemonic == "s_mov_b32" || mnemonic == "s_mov_b64") && sgpr(0); }
  bool is_prefetch() const { return mnemonic.starts_with("s_prefetch_"); }
  bool falls_through() const {
    return is_conditional || flow == ir::Flow::kNext || flow == ir::Flow::kCall;
  }

 private:
  bool names(std::uint32_t among, unsigned sgpr) const;
};

struct ScalarCode {
  gcn::Decoder decoder;
  Bytes bytes;
  std::span<const Extent> data;

  ScalarInstruction at(std::uint64_t offset) const;
};

}  // namespace unkern::amdgpu
