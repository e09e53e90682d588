#include "analysis/program.h"

#include <algorithm>

#include "support/text.h"

namespace unkern::analysis {

const RegisterFile& Machine::file_of(Register id) const {
  return *std::ranges::find_if(files, [&](const RegisterFile& file) { return file.has(id); });
}

std::string Machine::name_of(Register id) const {
  const RegisterFile& file = file_of(id);
  return file.count == 1 ? std::string(file.name) : concat(file.name, id - file.first);
}

unsigned Machine::count_general(const RegisterSet& set) const {
  unsigned count = 0;
  for (const RegisterFile& file : files) count += file.is_general ? set.count(file) : 0;
  return count;
}

StepIndex Program::step_at(std::uint64_t offset) const {
  const auto step = std::ranges::lower_bound(steps, offset, {}, &Step::offset);
  return step != steps.end() && step->offset == offset ? step - steps.begin() : kNowhere;
}

}  // namespace unkern::analysis
