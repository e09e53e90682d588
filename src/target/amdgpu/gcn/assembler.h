#pragma once

#include "target/amdgpu/gcn/rules.h"

namespace unkern::gcn {

struct Line;

/// One for each thread. The table must outlive it.
class Assembler {
 public:
  Assembler(const Table& table, Wave wave);

  /// `line` is an instruction or `.inst 0x…, …`, with no label or comment. Throws Fault,
  /// which points into it.
  Encoded assemble(std::string_view line, Checking checking = Checking::kChecked);

  Rules& rules() { return rules_; }

 private:
  struct Search;

  std::span<const std::uint32_t> find_forms(std::string_view mnemonic, Suffix& suffix);
  Pattern take_hidden_bits(std::string_view& line);
  bool take_mark(std::string_view& line);
  bool suits(Suffix written, const Form& form, const Line& line) const;
  bool try_forms(Search& search, Encoded& encoded);
  bool try_other_spellings(Search& search, std::string_view mnemonic, Encoded& encoded);
  bool apply(const Pattern& hidden_bits, const Form& form, Encoded& encoded) const;

  const Table* table_;
  Wave wave_;
  Rules rules_;
  std::vector<Token> tokens_;
};

/// Most lines of a long listing were met a moment before, and this keeps their bytes.
class CachingAssembler {
 public:
  CachingAssembler(const Table& table, Wave wave) : assembler_(table, wave) {}

  /// As Assembler::assemble().
  Encoded assemble(std::string_view line, Checking checking);
  Rules& rules() { return assembler_.rules(); }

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
