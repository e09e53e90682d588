#pragma once

#include <map>

#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/roles.h"

namespace unkern::sass {

/// What some code asks of the kernel that runs it.
struct Needs {
  unsigned registers = 0;  // as a cubin counts them; 0 if the code asks for its own as it runs
  std::optional<std::size_t> beyond_registers;  // the first word that needs more than there can be
  unsigned barriers = 0;
  bool computes_barriers = false;         // it takes a barrier's number from a register
  std::map<unsigned, std::size_t> banks;  // constant banks, with the first word that reads each
};

Needs needs_of(const isa::Table& table, Roles& roles, const Code& code);

}  // namespace unkern::sass
