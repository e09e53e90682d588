#pragma once

#include "sass/assembler.h"
#include "sass/printer.h"

namespace unkern::sass {

struct Counts {
  std::uint64_t instructions = 0;
  std::uint64_t raw = 0;
  std::uint64_t differences = 0;
};

/// Takes code the whole way, through the text that a user would see, and back.
class Verifier {
 public:
  explicit Verifier(const Table& table) : printer_(table), assembler_(table) {}

  /// If the text does not assemble at all, every word counts as a difference.
  Counts verify(const Code& code);

 private:
  Printer printer_;
  Assembler assembler_;
  TextBuffer text_;
};

}  // namespace unkern::sass
