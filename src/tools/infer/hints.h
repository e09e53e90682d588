// A neighbouring architecture's built-in table says which words are worth asking about. It is no
// evidence: only the answers go into a table.
#pragma once

#include <set>

#include "tools/infer/specimen.h"

namespace unkern::infer {

enum class Side : std::uint8_t { kNewer, kOlder };

/// Of the forms that compilers use there.
struct Hints {
  std::set<Key> keys;
  std::vector<Word> words;  // some of each, and two with each bit flipped
};

Hints hints_from_neighbour(const Priors& priors, Side side, learn::Random& random);

}  // namespace unkern::infer
