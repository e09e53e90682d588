#pragma once

#include "target/nvidia/execute/decoder.h"

namespace unkern::execute {

/// What an atomic does to one element.
struct Update {
  enum Kind : u8 { kAdd, kMin, kMax, kIncrement, kDecrement, kAnd, kOr, kXor, kExchange, kSwap };
  static constexpr std::string_view kKindNames = "ADD MIN MAX INC DEC AND OR XOR EXCH CAS";
  enum class Type : u8 { kU32, kS32, kU64, kS64, kF32, kF64, kHalves, kBfloats };

  Kind kind;
  Type type;

  u32 size() const {
    return type == Type::kU64 || type == Type::kS64 || type == Type::kF64 ? 8 : 4;
  }
  /// Returns the old value.
  u64 apply(u8* bytes, u64 operand, u64 swapped, bool& has_changed) const;
};

/// From the modifiers, with how many elements each lane has.
std::pair<Update, unsigned> take_update(Decoder& d, Update::Kind kind);

/// The compiler updates 16 bits by a load and a compare and swap of their whole word, and lists
/// those instructions in the cubin. This lets one of them have a word whose upper half lies behind
/// its allocation. `whole` is its usual action.
Action allow_last_half(Decoder& d, const Action& whole);

}  // namespace unkern::execute
