// A kernel as the analyses see it: what each instruction reads and writes, where control goes from
// it, and what it signals and waits for. target/nvidia/sass/effects.h and
// target/amdgpu/gcn/effects.h make these.
//
// Both vendors track slow instructions with counters: NVIDIA's six barriers, which each instruction
// names, and AMD's vmcnt and its kin. An access that happens only once its counter has come down is
// *late*. One that happens a fixed number of cycles after its instruction is *timed*.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/registers.h"
#include "ir/properties.h"

namespace unkern::analysis {

using StepIndex = std::uint32_t;
inline constexpr std::uint32_t kNowhere = ~0U;

/// The slot of a register that is only taken to be read, and that nothing need wait for.
inline constexpr char kAssumed = '?';

struct Access {
  Register first;
  std::uint8_t count = 1;
  char slot = 'x';  // which operand it is, in the vendor's own terms
  bool writes = false;
  bool is_partial = false;  // some of the old value may remain
  bool is_late = false;
  bool is_timed = !is_late;  // some are both, since the same code runs on chips of both kinds

  bool meets(const Access& other) const {
    return first < other.first + other.count && other.first < first + count;
  }
  bool covers(const Access& other) const {
    return first <= other.first && other.first + other.count <= first + count;
  }
};

using ir::Flow;

/// For each counter, how many signals may still be outstanding.
class Waits {
 public:
  static constexpr unsigned kCounters = 8;
  static constexpr unsigned kNone = 255;

  std::uint8_t counters() const { return counters_; }
  unsigned limit(unsigned counter) const {
    return (counters_ >> counter & 1) != 0 ? limits_[counter] : kNone;
  }
  void add(unsigned counter, unsigned most = 0) {
    if (most >= limit(counter)) return;
    counters_ |= 1U << counter;
    limits_[counter] = most;
  }

 private:
  std::uint8_t counters_ = 0;
  std::array<std::uint8_t, kCounters> limits_{};
};

struct Guard {
  static constexpr Register kNone = 0xffff;

  Register predicate = kNone;
  bool is_negated = false;

  bool excludes(Guard other) const {
    return predicate != kNone && predicate == other.predicate && is_negated != other.is_negated;
  }
  bool operator==(const Guard&) const = default;
};

struct Step {
  std::uint32_t offset = 0;
  std::uint32_t first_access = 0;
  StepIndex target = kNowhere;
  std::uint16_t operation = 0;  // a number that the vendor's timing goes by
  Guard guard;
  std::uint8_t access_count = 0;
  Flow flow = Flow::kNext;
  std::uint8_t tag = 0;
  std::uint8_t cycles = 1;  // until the next one starts
  std::uint8_t result_signals = 0;
  std::uint8_t source_signals = 0;
  std::uint8_t queue = 0;         // those of one queue finish in order; 0 is none
  std::uint8_t source_queue = 0;  // and those of one of these read their sources in order
  Waits waits;
  bool is_conditional = false;
  bool is_unknown = false;      // it may read and write everything
  bool drains_sources = false;  // it comes after all that its source queue has to read
  bool is_fence = false;        // it has an effect that registers do not show
  bool changes_lanes = false;   // it writes the execution mask
  bool has_literal = false;
  bool is_open = false;  // its scheduling is yet to be worked out

  bool is_call_into_the_unknown() const { return flow == Flow::kCall && target == kNowhere; }
};

struct Machine {
  std::span<const RegisterFile> files;
  std::array<std::string_view, Waits::kCounters> counters;
  /// Whether a signal also vouches for all that came before it in its queue, and any one of an
  /// instruction's signals is enough. If not, each of them must be waited for.
  bool shares_signals = false;

  const RegisterFile& file_of(Register id) const;
  std::string name_of(Register id) const;
  unsigned count_general(const RegisterSet& set) const;
};

struct Program {
  struct Entry {
    StepIndex step;
    std::string_view name;
  };

  const Machine* machine = nullptr;
  std::vector<Step> steps;
  std::vector<Access> accesses;
  std::uint32_t size = 0;      // in bytes
  std::vector<Entry> entries;  // of functions; the first is step 0
  std::map<StepIndex, std::vector<StepIndex>>
      jump_targets;        // of the table jumps that have known ones
  RegisterSet everything;  // that the kernel may use
  RegisterSet reserved;    // always live
  RegisterSet preserved;   // live wherever a function returns
  RegisterSet per_lane;    // written only in the active lanes

  std::span<const Access> accesses_of(const Step& step) const {
    return std::span(accesses).subspan(step.first_access, step.access_count);
  }
  /// To the last step.
  void add(const Access& access) {
    accesses.push_back(access);
    ++steps.back().access_count;
  }
  /// kNowhere unless one starts just there.
  StepIndex step_at(std::uint64_t offset) const;
};

}  // namespace unkern::analysis
