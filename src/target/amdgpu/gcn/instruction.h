// One decoded or assembled instruction, as plain values.
#pragma once

#include <optional>

#include "support/bytes.h"
#include "target/amdgpu/gcn/processor.h"
#include "target/amdgpu/gcn/word.h"

namespace unkern::gcn {

struct Form;

/// What an instruction has to do with code addresses.
enum class Role : std::uint8_t {
  kNone,
  kBranch,      // holds a 16-bit distance: s_branch, s_cbranch_*, s_call_b64 and the like
  kGetPc,       // s_getpc_b64, s_get_pc_i64: yields the address behind itself
  kExtendSign,  // s_sext_i32_i16, which gfx12 applies to the upper half of that address
  kAddLow,      // s_add_u32, s_add_co_u32
  kAddHigh,     // s_addc_u32, s_add_co_ci_u32
  kAdd64,       // s_add_nc_u64
  kAddPc,       // s_add_pc_i64: a long branch, from the address behind itself
  kJump,        // s_setpc_b64, s_swappc_b64: goes to the address in its last operand
};

struct Instruction {
  Word word;                   // from its first byte on; what lies behind `size` means nothing
  const Form* form = nullptr;  // null for a raw word, or for the last 1 to 3 bytes of the code
  std::uint64_t literal = 0;
  std::uint8_t size = 0;          // with the literal
  std::uint8_t literal_size = 0;  // 0, 4 or 8: the last bytes of the instruction
  Role role = Role::kNone;
  Wave wave = Wave::k64;  // in which it was decoded

  unsigned literal_offset() const { return size - literal_size; }

  /// For Role::kBranch: the bytes from this instruction's start to its target.
  std::int64_t branch_offset() const {
    return 4 + 4 * std::int64_t{static_cast<std::int16_t>(word.parts[0])};
  }
};

/// What a branch that starts `offset` bytes before its target holds in its first two bytes. Empty
/// if it cannot reach there.
constexpr std::optional<std::uint16_t> branch_field(std::int64_t offset) {
  const std::int64_t words = offset / 4 - 1;
  if (offset % 4 != 0 || words != static_cast<std::int16_t>(words)) return std::nullopt;
  return static_cast<std::uint16_t>(words);
}

struct Operand {
  enum class Kind : std::uint8_t {
    kSgpr,
    kVgpr,
    kAgpr,
    kTtmp,
    kName,     // vcc, exec, m0, null, off, attr0.x: see `text`
    kInteger,  // an inline constant, or a number in a field of its own
    kFloat,    // an inline constant: see `text`
    kLiteral,
  };

  Kind kind = Kind::kName;
  std::uint8_t count = 0;  // of registers
  bool negated = false;
  bool absolute = false;
  bool sign_extended = false;
  std::int64_t value = 0;  // the first register's number, the integer, or the literal's bits
  std::string_view text;   // without those three; empty for a literal or a number in its own field
};

/// For each file, one more than the highest register that is named.
struct RegisterCounts {
  unsigned sgprs = 0;
  unsigned vgprs = 0;
  unsigned agprs = 0;
  bool names_vcc = false;
  bool names_flat_scratch = false;
};

/// An operand that is a label or an expression of symbols. Its bytes are left zero.
struct Fixup {
  enum class Kind : std::uint8_t {
    kBranch,  // two bytes: see branch_field()
    kLiteral32,
    kLiteral64,  // for `lit64(…)`, and for an expression with `@rel64`, `@abs64` or `@gotpcrel`
  };

  Kind kind;
  std::uint8_t offset;          // from the instruction's start
  std::string_view expression;  // a piece of the line: ".L3", "table@rel32@lo+4", "(.L1-.L0)>>32"
};

struct Encoded {
  Word word;
  std::uint8_t size = 0;
  std::optional<Fixup> fixup;

  Bytes bytes() const { return {word.bytes(), size}; }
};

}  // namespace unkern::gcn
