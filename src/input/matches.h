// A selection that spans several files must match in some of them, and not in each.
#pragma once

#include <mutex>

#include "input/selector.h"

namespace unkern::input {

/// Given Scope::matches, walk() throws this for a file in which nothing is selected.
class NothingSelected : public Error {
 public:
  NothingSelected() : Error("nothing is selected") {}
};

/// What a selection has matched so far. Several threads may add to it at once.
class Matches {
 public:
  void add(const Binary& binary, const Selector& selector);

  /// A message for each part of the selection that has matched in no file.
  std::vector<std::string> describe_unmatched(const Selection& selection) const;

 private:
  std::mutex mutex_;
  std::set<std::string> archs_;
  std::size_t most_images_ = 0;
  // Unset until a file has had an image to look for them in.
  std::optional<std::vector<std::string>> unmatched_ids_;
  std::optional<std::vector<std::string>> unmatched_names_;
};

}  // namespace unkern::input
