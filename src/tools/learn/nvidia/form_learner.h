// Learning the forms of one opcode.
//
// The text of an instruction is a function of about a hundred bits, too many to try. But it
// factors: most bits are numeric fields, which are linear, and the rest fall into small groups that
// each decide their own bits of text. The learner starts from the boldest guess, that every bit is
// a group of its own, and gives ground only as the oracle forces it to:
//
//  1. Survey one word to find the fields and the selector bits (survey.h).
//  2. Try every combination within each group. Groups that change the same place in the text are
//     merged (alignment.h).
//  3. Build the form and check it against all answers so far, then against fresh words (exam.h).
//  4. Shrink each contradiction to its causes and merge them into one group. If a cause is the
//     value of a field, that value becomes special: one more case for the group to try.
//     This is how `IMAD.SHL`, the unprinted `PT` and `+0x0`, and all such aliases are found.
//  5. If a selector changes which fields there are, or a group grows too large, split the region on
//     one bit and learn each half afresh.
//
// A region that cannot be explained this way gets no form, so its words stay raw.
#pragma once

#include "tools/learn/nvidia/answer_cache.h"
#include "tools/learn/nvidia/region.h"

namespace unkern::learn {

/// How many fresh legal words a form must get right, at the least, after its last correction.
inline constexpr std::size_t kFinalExamSize = 400;

struct Findings {
  std::vector<isa::FormSpec> forms;
  std::vector<isa::Pattern> unexplained;
};

/// `cache` holds what is known of the region, and of no other words.
Findings learn_region(const Region& region, AnswerCache cache, std::optional<Word> suggestion = {});

/// A table of these forms alone.
isa::TableSpec table_of(const Family& family, std::vector<isa::FormSpec> forms);

}  // namespace unkern::learn
