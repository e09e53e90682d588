// An edit that assembles may still be unable to work. This looks for that in its code, and
// check_launch.h in what the new image says about it.
#pragma once

#include "ir/function.h"
#include "ir/installer.h"
#include "target/targets.h"

namespace unkern::edit {

class Reviewer {
 public:
  Reviewer(std::optional<Table> table, SchedulingOptions options)
      : table_(std::move(table)), options_(options) {}

  /// A function that awaits allocation, with the kernel that it replaces and its listing's parts.
  struct Awaiting {
    ir::Function& function;
    ir::Placed old;
    const Source& source;
    Faults& faults;
  };
  /// Assembles each, with all the waits that it needs.
  void allocate(std::span<const Awaiting> all, unsigned threads);

  /// Where waits are instructions, puts those that the edit has made necessary into the function,
  /// with a note. That is for before it is installed.
  void add_waits(ir::Function& function, ir::Placed old, std::vector<Fault>& notes, Faults& faults);

  /// Adds a fault for each hazard in edited code and each way out of it that `old` did not have,
  /// and for a line that a call returns past.
  void review(ir::Function& function, std::optional<ir::Placed> old, const Source& source,
              Faults& faults);

  bool allows_hazards() const { return options_.allow_hazards; }
  /// Blames an edited kernel that has ended up with more registers than it may.
  void check_count(const ir::Function& listed, const Kernel& built, Faults& faults) const;
  target::Targets& targets() { return targets_; }

 private:
  Faults allocate(ir::Function& function, ir::Placed old, target::Targets& targets) const;

  std::optional<Table> table_;
  target::Targets targets_{table_};
  std::deque<target::Targets> workers_;
  SchedulingOptions options_;
};

}  // namespace unkern::edit
