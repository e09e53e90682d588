// Whether two accesses may touch the same bytes.
//
// One base with two offsets gives one thread other bytes. That is not enough for shared or global
// memory: a warp's threads may pass data there with no barrier, so the base of one lane plus one
// offset must also differ from that of any other lane plus the other.
#pragma once

#include "analysis/proof/trace.h"

namespace unkern::proof {

class Overlaps {
 public:
  Overlaps(const Subjects& subjects, const Trace& trace) : subjects_(subjects), trace_(trace) {}

  /// Whether two events of one function, on one edge or with no new base between them, must keep
  /// their order.
  bool conflict(Side side, const Event& a, const Event& b);

  /// Whether all threads of a block have the same there, at all times.
  bool is_uniform(Value value);

 private:
  bool are_apart(Side side, const Event& a, const Event& b, bool is_private);
  /// How many low bits of a value are the same in all threads of a block, at all times.
  unsigned common_bits(Value value, unsigned depth);
  unsigned common_bits_of_operation(Value value, unsigned depth);

  const Subjects& subjects_;
  const Trace& trace_;
  std::unordered_map<Value, unsigned> known_;
};

}  // namespace unkern::proof
