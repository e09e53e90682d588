#pragma once

#include <map>

#include "sass/anatomy.h"

namespace unkern::sass {

/// What some code asks of the kernel that runs it.
struct Needs {
  unsigned registers = 0;  // as a cubin counts them; 0 if the code asks for its own as it runs
  unsigned barriers = 0;
  bool computes_barriers = false;  // it takes a barrier's number from a register
  std::map<unsigned, std::size_t>
      banks;  // the constant banks, each with the first word that reads it
};

Needs needs_of(const isa::Table& table, Roles& roles, std::span<const Word> words);

}  // namespace unkern::sass
