// An edit that assembles may still be unable to work. This looks for that in its code, and
// check_launch.h in what the new image says about it.
#pragma once

#include "listing/analyser.h"

namespace unkern::edit {

/// A kernel with its image.
struct Placed {
  const Module& module;
  const Kernel& kernel;
};

class Reviewer {
 public:
  Reviewer(std::optional<Table> table, bool allow_hazards)
      : analyser_(std::move(table)), allow_hazards_(allow_hazards) {}

  /// Adds a fault for each hazard in edited code, for each way out of it that `old` did not have,
  /// and for a line that a call returns past.
  void review(const listing::KernelDraft& draft, std::optional<Placed> old, const Source& source,
              Faults& faults);

  bool allows_hazards() const { return allow_hazards_; }
  listing::Analyser& analyser() { return analyser_; }

 private:
  void refuse_open_ends(const listing::Analysis& code, const listing::KernelDraft& draft,
                        std::optional<Placed> old);

  listing::Analyser analyser_;
  bool allow_hazards_;
};

}  // namespace unkern::edit
