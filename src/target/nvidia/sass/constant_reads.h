#pragma once

#include <map>

#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/instruction.h"

namespace unkern::sass {

/// The places in constant banks that some code reads, each with the first word that does.
using ConstantReads = std::map<ConstantPlace, std::size_t>;

inline ConstantReads find_constant_reads(const isa::Table& table, const Code& code) {
  ConstantReads reads;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (const auto place = constant_read(table, code.word(i))) reads.try_emplace(*place, i);
  }
  return reads;
}

}  // namespace unkern::sass
