// Pointers to the functions inside a kernel.
//
// Where a module has several kernels, a pointer is an index into a table in each one's bank 2; see
// bank_addresses.h. Where it has one, a pointer is the function's offset in that kernel, and lies
// in a variable or in a move with no relocation to mark it. A constant may look just the same. So a
// number counts as a pointer only if
//   - it is in a vtable;
//   - or it flows into the register of a call;
//   - or no other number can be the pointer to a function that nothing calls directly.
#pragma once

#include "target/nvidia/listing/bank_addresses.h"

namespace unkern::nvidia {

/// A number that equals the offset of a function.
struct FunctionPointer {
  std::uint64_t function;
  std::uint32_t variable;  // the symbol; 0 if the number is in a move
  std::uint64_t place;     // the offset in the variable, or the index of the move
  bool is_certain;
};

struct FunctionPointers {
  std::vector<FunctionPointer> found;
  std::vector<std::uint64_t> unexplained;  // the functions that nothing seems to lead to
};

FunctionPointers find_function_pointers(const EditableCubin& cubin, const isa::Table& table,
                                        sass::Roles& roles, const sass::Code& code,
                                        const sass::CodeAddresses& addresses,
                                        const BankAddresses& bank);

}  // namespace unkern::nvidia
