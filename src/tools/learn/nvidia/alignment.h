// Says where in the base's text another word's text differs.
//
// A base of n tokens has 2n + 1 cells: the tokens, and the gaps around them. An answer is aligned
// by writing it into those cells, in the syntax of table files, with fields where the numbers are
// explained by them. A poor alignment makes two groups claim one cell and be merged, which costs
// rows but is never wrong.
#pragma once

#include "tools/learn/nvidia/survey.h"

namespace unkern::learn {

using Cells = std::vector<std::string>;

struct Alignment {
  Cells cells;
  /// How many fields are gone and how many numbers are new. If any, the word is of another form.
  std::size_t operand_changes = 0;
};

Cells base_cells(const Survey& survey);

Alignment align(const Survey& survey, const Sentence& sentence, Word word, std::uint64_t address);

}  // namespace unkern::learn
