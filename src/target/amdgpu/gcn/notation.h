// The ways to write a field that is too wide for a table of texts.
#pragma once

#include <functional>

#include "target/amdgpu/gcn/lexer.h"

namespace unkern::gcn {

/// What stands before a slot's text. LLVM has two blanks behind some mnemonics.
enum class Separator : std::uint8_t { kBlank, kComma, kTwoBlanks };

/// The learner tries those from kDecimal on, in this order.
enum class Notation : std::uint8_t {
  kLookup,  // not a number: its text is looked up
  kSecond,  // `:: v_dual_mov_b32`, the rest of the mnemonic
  kBranch,
  kDecimal,
  kSigned,
  kHex,
  kSignedHex,
  kSmallOrHex,  // decimal up to 64
  kLanes,       // [0,1,2,3,4,5,6,7]
  kWaitcnt8,
  kWaitcnt9,
  kWaitcnt10,
  kWaitcnt11,
  kDepctr,
  kDepctrWithHold,
  kDelay,
  kSwizzle8,
  kSwizzle9,
  kGprIndex,
  kVersion,
  kHwreg,
  kMessage,
  kMessage11,
};

inline constexpr std::string_view kNotationNames[] = {
    "lookup",     "second",  "branch",      "dec",      "signed",   "hex",
    "signed_hex", "small",   "lanes",       "waitcnt8", "waitcnt9", "waitcnt10",
    "waitcnt11",  "depctr",  "depctr_hold", "delay",    "swizzle8", "swizzle9",
    "gpr_index",  "version", "hwreg",       "message",  "message11"};

/// Such an operand is several tokens: all that are left.
constexpr bool takes_rest_of_line(Notation notation) {
  return notation >= Notation::kWaitcnt8 && notation <= Notation::kDelay;
}

/// The low bits of some fields have names, which are learned.
struct NamedPart {
  unsigned bits = 0;
  std::uint32_t rest = 0;  // the other bits, for a text that shows only the name
};

constexpr NamedPart named_part(Notation notation) {
  switch (notation) {
    case Notation::kGprIndex:
      return {4};
    case Notation::kVersion:
      return {8};
    case Notation::kHwreg:
      return {6, 0xf800};
    case Notation::kMessage:
      return {10};
    case Notation::kMessage11:
      return {8};
    default:
      return {};
  }
}

constexpr std::int32_t sign_extended(std::uint32_t value, unsigned bits) {
  return static_cast<std::int32_t>(value << (32 - bits)) >> (32 - bits);
}

struct Written {
  char* end;             // null if the value is reserved
  bool is_exact = true;  // false if another value may have the same text
};

/// Writes up to 200 characters. `name` is that of the named part, if it has one.
Written write_number(char* out, Notation notation, std::uint32_t value, unsigned bits,
                     std::string_view name);

/// The texts of a named part.
struct PartNames {
  std::function<std::optional<std::uint32_t>(Key)> find;
  std::function<std::string_view(std::uint32_t)> text;
  unsigned generation = 0;
};

/// The value of a notation from kWaitcnt8 on, if `text` is one in its own words.
std::optional<std::uint32_t> read_symbolic(Notation notation, std::string_view text,
                                           const PartNames& names);

/// What llvm-mc refuses in a list of counters that read_symbolic() takes: a separator too many, or
/// one of depctr's twice.
bool is_sloppy(Notation notation, std::string_view text);

/// Takes `name(a, b)` from the start of `text`.
struct Call {
  std::string_view name;
  std::string_view arguments;

  static std::optional<Call> take(std::string_view& text);
  /// The next argument, if it is a number from 0 to `most`.
  std::optional<std::uint32_t> take_number(std::uint32_t most);
};

/// The offset of ds_swizzle_b32 says which lane each lane reads.
/// Rotation, and the FFT pattern with it, came with gfx9.
char* write_swizzle(char* out, std::uint32_t value, bool has_rotation);
std::optional<std::uint32_t> read_swizzle(Call call, bool has_rotation);

}  // namespace unkern::gcn
