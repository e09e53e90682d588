// Most lines of a long listing were met a moment before, and this keeps their bytes.
#pragma once

#include "target/amdgpu/gcn/assembler.h"

namespace unkern::gcn {

/// One for each thread. The table must outlive it.
class CachingAssembler {
 public:
  CachingAssembler(const Table& table, Wave wave) : assembler_(table, wave) {}

  /// As Assembler::assemble().
  Encoded assemble(std::string_view line, Checking checking);

 private:
  struct Known {
    std::array<char, 81> text;
    std::uint8_t text_size;
    Checking checking;
    std::uint8_t size;
    std::array<std::uint8_t, 12> bytes;
  };

  Assembler assembler_;
  std::vector<Known> known_;
  std::size_t lines_ = 0;
};

}  // namespace unkern::gcn
