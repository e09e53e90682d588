// Learning the forms of an opcode.
//
// The format says where the opcode is, and suggests words to start from. In the first that LLVM
// prints cleanly, every other bit is flipped in turn (bit_roles.h). A bit then belongs to the
// operand or modifier whose text it changes, is fixed if the word becomes illegal, and is unshown
// if nothing happens. If it changes which operands there are, as `offen` does, each of its values
// is learned as a form of its own. Last, each slot's bits are varied together (slot_learner.h).
#pragma once

#include "tools/learn/amdgpu/slot_learner.h"

namespace unkern::gcn::learn {

struct Subject {
  const Format* format;
  unsigned opcode;
  std::size_t case_index = 0;
  Pattern held;  // the case's bits, and those that it was split on
};

/// One for each value of the bits, which are few.
std::vector<Subject> split(const Subject& subject, const Word& bits);

struct LearnedForm {
  Subject subject;
  Sample base;
  FormSpec spec;

  Pattern pattern() const { return spec.fixed + subject.format->pattern_of(subject.opcode); }
};

struct Harvest {
  std::vector<LearnedForm> forms;
  std::vector<std::string> unexplained;
};

Harvest learn_forms(Oracle& oracle, Wave wave, std::span<const Subject> subjects);

}  // namespace unkern::gcn::learn
