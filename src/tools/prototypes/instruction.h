// x86-64 instructions, reduced to what they do with values.
#pragma once

#include <array>

#include "tools/prototypes/shared_object.h"

namespace unkern::prototypes {

/// The general registers by their number in the encoding, then xmm0 to xmm15.
using Register = std::uint8_t;
constexpr Register kRax = 0, kRcx = 1, kRdx = 2, kRsp = 4, kRbp = 5, kRsi = 6, kRdi = 7, kR8 = 8,
                   kR9 = 9, kR10 = 10, kR11 = 11, kXmm0 = 16, kXmm1 = 17, kRegisters = 32;
constexpr Register kNoRegister = 0xff;

constexpr bool is_vector(Register r) { return r >= kXmm0; }

struct Operand {
  enum class Kind : std::uint8_t {
    kOther,  // a register that is not followed
    kRegister,
    kImmediate,
    kMemory,
    kGlobal,       // memory at the address `number`
    kThreadLocal,  // memory through fs or gs
  };

  Kind kind = Kind::kOther;
  Register base = kNoRegister;  // or the register itself
  Register index = kNoRegister;
  std::uint8_t scale = 0;
  std::uint8_t size = 0;  // of what is read or written, in bytes
  bool is_read = false;
  bool is_written = false;
  bool is_by_product = false;  // written whether or not it is wanted, as a remainder is
  std::uint64_t number = 0;    // an immediate, a displacement or a target

  bool is_register() const { return kind == Kind::kRegister; }
  bool is(Register r) const { return is_register() && base == r; }
};

enum class Op : std::uint8_t {
  kOther,  // reads and writes its operands
  kNothing,
  kMove,
  kExtend,
  kSelect,
  kExchange,
  kClear,  // gives a constant, whatever its operands held
  kSetByte,
  kLoadAddress,
  kAdd,
  kSubtract,
  kAnd,
  kBitwise,
  kMultiply,  // or anything else that is not done to pointers
  kShift,
  kCompare,
  kTest,
  kFloatMask,  // a bitwise operation on vector registers, as for a float's sign
  kRepeat,     // a string instruction, rcx times
  kPush,
  kPop,
  kLeave,
  kCall,
  kSystemCall,
  kJump,
  kBranch,
  kReturn,
  kTrap,
  kInvalid,
};

enum class Condition : std::uint8_t { kOther, kSigned, kAbove, kAtMost, kAtLeast, kBelow };

struct Instruction {
  Op op = Op::kInvalid;
  Condition condition = Condition::kOther;
  std::uint8_t length = 0;
  std::uint8_t count = 0;
  std::uint8_t float_size = 0;   // of the numbers that it works on, if they are floats
  std::uint8_t result_size = 0;  // if it is not that of the operand
  std::int8_t x87_pushes = 0;
  std::array<Operand, 5> operands;

  std::span<const Operand> all() const { return {operands.data(), count}; }
};

/// Throws Error if Zydis is not installed.
void load_decoder();

Instruction decode(const SharedObject& library, Address address);

/// The pointer that the code at `address` jumps through, if that is all it does, as in a PLT.
std::optional<Address> slot_of_stub(const SharedObject& library, Address address);

}  // namespace unkern::prototypes
