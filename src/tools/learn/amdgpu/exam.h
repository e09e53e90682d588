// Testing learned forms on fresh words, with the printer that will use them.
#pragma once

#include "target/amdgpu/gcn/table.h"
#include "tools/learn/amdgpu/form_learner.h"

namespace unkern::gcn::learn {

struct Failure {
  std::size_t form;  // an index
  Word word;
  std::string ours;
  std::string theirs;
};

/// The words that we print, and LLVM prints otherwise or not cleanly. `table` holds the forms.
std::vector<Failure> examine(Oracle& oracle, Wave wave, const Table& table,
                             std::span<const LearnedForm> forms);

}  // namespace unkern::gcn::learn
