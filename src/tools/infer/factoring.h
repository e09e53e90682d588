// Which bits of a cluster decide which pieces.
//
// Where two shapes differ in one bit, that is certain. The rest is a guess, since compiled code has
// many bits that happen to go together; meetings.h is what makes it safe.
#pragma once

#include "tools/infer/clusters.h"
#include "tools/infer/index_set.h"

namespace unkern::infer {

struct Group {
  struct Value {
    Word bits;
    IndexSet shapes;
    std::size_t example;  // one of them
  };

  Word mask;  // single bits and whole operands
  std::vector<std::uint32_t> pieces;
  std::vector<Value> values;
  /// It is one bit, whose flip was seen to change nothing.
  bool is_idle = false;
};

struct Factoring {
  /// Of every bit that varies, and every operand.
  std::vector<Group> groups;
  /// The shapes whose pieces follow from the groups.
  IndexSet sound;
  /// The probes that differ from every other shape in more than a bit, and so put it to a test.
  IndexSet exam;
  /// The bits whose flip was seen, with all else the same.
  Word flipped = 0;

  /// Puts one group, with the values that these shapes have, in the place of all that `mask`
  /// touches.
  Group& join(Word mask, const Cluster& cluster, const IndexSet& among);
};

Factoring factor(const Cluster& cluster, const Priors& priors);

}  // namespace unkern::infer
