#pragma once

#include <string_view>
#include <vector>

#include "gcn/encoded.h"
#include "gcn/table.h"

namespace unkern::gcn {

/// One for each thread. The table must outlive it.
class Assembler {
 public:
  Assembler(const Table& table, Wave wave);

  /// `line` is an instruction or `.inst 0x…, …`, with no label or comment. Throws base::Fault,
  /// which points into it.
  Encoded assemble(std::string_view line);

 private:
  std::span<const std::uint32_t> find_forms(std::string_view mnemonic, Suffix& suffix);
  Pattern take_pins();
  bool apply(const Pattern& pins, const Form& form, Encoded& encoded) const;

  const Table* table_;
  Wave wave_;
  std::vector<Token> tokens_;
};

}  // namespace unkern::gcn
