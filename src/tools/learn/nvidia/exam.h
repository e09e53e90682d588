#pragma once

#include "target/nvidia/isa/table.h"
#include "tools/learn/nvidia/region.h"

namespace unkern::learn {

/// Draws words of a form that put it to the test: every row, and in the fields the values that
/// disassemblers like to treat specially, far more often than chance would have them.
class Examiner {
 public:
  /// `schedule` holds the bits that are outside the family's text bits.
  Examiner(const isa::Table& table, const isa::Form& form, const Family& family, Word schedule);

  /// A word that the form most likely calls legal. Successive rounds go through all rows.
  Word draw(std::size_t round, Random& random) const;

  /// At least `least` of those, and words that the form calls illegal, in case they are not.
  std::vector<Word> exam(std::size_t least, Random& random) const;

  std::span<const Word> field_masks() const { return field_masks_; }

 private:
  Word sweep(std::size_t round, Random& random) const;
  std::vector<Word> island_probes(std::size_t most, Random& random) const;

  const isa::Table& table_;
  const isa::Form& form_;
  Region region_;
  std::vector<Word> field_masks_;
  std::vector<std::vector<isa::Pattern>> legal_rows_;  // of each choice
};

}  // namespace unkern::learn
