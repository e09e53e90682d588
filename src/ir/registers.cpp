#include "ir/registers.h"

#include "support/text.h"

namespace unkern::ir {

const RegisterFile& Machine::file_of(Register id) const {
  return *std::ranges::find_if(files, [&](const RegisterFile& file) { return file.has(id); });
}

std::string Machine::name_of(Register id) const {
  const RegisterFile& file = file_of(id);
  return file.count == 1 ? std::string(file.name) : concat(file.name, id - file.first);
}

std::vector<std::string> Machine::names_of(const RegisterSet& set) const {
  std::vector<std::string> names;
  set.for_each([&](Register id) {
    if (file_of(id).is_listed) names.push_back(name_of(id));
  });
  return names;
}

unsigned Machine::count_general(const RegisterSet& set) const {
  unsigned count = 0;
  for (const RegisterFile& file : files) count += file.is_general ? set.count(file) : 0;
  return count;
}

}  // namespace unkern::ir
