#pragma once

#include "tools/learn/nvidia/answer_cache.h"

namespace unkern::learn {

/// Takes each word that contradicts the table back toward `base`, unit by unit, for as long as it
/// still does. The units in which it then differs from the base are what the table misses.
void shrink(std::vector<Word>& words, Word base, std::span<const Word> units,
            const isa::Table& table, AnswerCache& cache);

}  // namespace unkern::learn
