// The System V calling convention for x86-64. A function's inputs are numbered: six integer
// registers, eight vector registers, then the stack in slots of eight bytes.
#pragma once

#include "tools/prototypes/instruction.h"

namespace unkern::prototypes {

constexpr unsigned kIntegerInputs = 6;
constexpr unsigned kVectorInputs = 8;
constexpr unsigned kFirstVector = kIntegerInputs;
constexpr unsigned kFirstSlot = kFirstVector + kVectorInputs;
constexpr unsigned kSlotSize = 8;
/// A function that reaches further into its caller's stack is not understood.
constexpr unsigned kMostSlots = 8192;

constexpr std::array<Register, kFirstSlot> kInputRegisters = {
    kRdi,  kRsi,      kRdx,      kRcx,      kR8,       kR9,       kXmm0,
    kXmm1, kXmm0 + 2, kXmm0 + 3, kXmm0 + 4, kXmm0 + 5, kXmm0 + 6, kXmm0 + 7};

/// A bit for each of the first 64 inputs.
using Inputs = std::uint64_t;
constexpr Inputs input_bit(std::uint64_t input) { return input < 64 ? Inputs{1} << input : 0; }
constexpr Inputs first_registers(unsigned integers, unsigned vectors) {
  return (input_bit(std::min(integers, kIntegerInputs)) - 1) |
         (input_bit(std::min(vectors, kVectorInputs)) - 1) << kFirstVector;
}
constexpr Inputs kIntegerRegisters = first_registers(kIntegerInputs, 0);
constexpr Inputs kVectorRegisters = first_registers(0, kVectorInputs);
constexpr Inputs kAllRegisters = first_registers(kIntegerInputs, kVectorInputs);

// Registers of a kind are handed out in order.

/// `inputs`, and the registers before them.
constexpr Inputs with_earlier(Inputs inputs) {
  return first_registers(std::bit_width(inputs & kIntegerRegisters),
                         std::bit_width((inputs & kAllRegisters) >> kFirstVector));
}
/// Whether a scalar that follows `inputs` could be on the stack.
constexpr bool fills_a_kind(Inputs inputs) {
  return (~inputs & kIntegerRegisters) == 0 || (~inputs & kVectorRegisters) == 0;
}
/// The registers that come before all of `inputs`.
constexpr Inputs before_any(Inputs inputs) {
  return first_registers(std::countr_zero(inputs), std::countr_zero(inputs >> kFirstVector));
}

/// Hands out the inputs to scalar arguments, in their order.
struct InputAllocator {
  unsigned integers = 0;
  unsigned vectors = 0;
  unsigned slots = 0;

  unsigned take(bool is_float) {
    if (is_float && vectors < kVectorInputs) return kFirstVector + vectors++;
    return !is_float && integers < kIntegerInputs ? integers++ : kFirstSlot + slots++;
  }
};

template <typename Action>
void for_each_input(Inputs inputs, const Action& action) {
  for (; inputs != 0; inputs &= inputs - 1) action(static_cast<unsigned>(std::countr_zero(inputs)));
}

/// A bit for each Register.
using Registers = std::uint32_t;
constexpr Registers kCallerSaved = 0xffff'0fc7;

constexpr std::array<Register, 4> kResultRegisters = {kRax, kRdx, kXmm0, kXmm1};

/// A smaller struct goes in registers, unless it is packed or too few of them are left.
constexpr unsigned kSmallestStructInMemory = 3;

/// Microsoft's convention, in the same numbers. Each of the first four arguments has one integer
/// and one vector register to choose from, and a home slot on the stack that the callee may use.
namespace microsoft {

constexpr unsigned kHomeSlots = 4;
constexpr std::array<unsigned, kHomeSlots> kIntegers = {3, 2, 4, 5};  // rcx, rdx, r8, r9
constexpr Inputs kInputs = first_registers(kIntegerInputs, kHomeSlots) & ~first_registers(2, 0);
/// What a callee must preserve beyond System V's registers: rsi, rdi, and xmm6 to xmm15.
constexpr Registers kPreserved = 0xffc0'00c0;

constexpr unsigned input_at(unsigned position, bool is_float) {
  if (position >= kHomeSlots) return kFirstSlot + position;
  return is_float ? kFirstVector + position : kIntegers[position];
}

}  // namespace microsoft

}  // namespace unkern::prototypes
