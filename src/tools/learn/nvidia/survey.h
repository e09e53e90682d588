// The first look at a form: flip each bit of one word and see what happens to its text.
#pragma once

#include "target/nvidia/isa/field.h"
#include "tools/learn/nvidia/answer_cache.h"
#include "tools/learn/nvidia/region.h"

namespace unkern::learn {

/// The tokens of an answer, which together spell it exactly. They point into its text.
using Sentence = std::vector<isa::Token>;
Sentence read_sentence(const std::string& text, const Family& family);

struct Survey {
  /// A word that shows as much text as any near it, with nothing special in its fields.
  Word base = 0;
  Sentence sentence;
  /// For each token, the field that prints it, if one does.
  std::vector<std::optional<isa::Field>> fields;
  Word field_bits = 0;
  /// The other bits that change the base's text or make it illegal.
  Word selectors = 0;
};

/// Empty if the region has no legal word that could be found.
std::optional<Survey> survey_region(const Region& region, AnswerCache& cache,
                                    std::optional<Word> suggestion, Random& random);

}  // namespace unkern::learn
