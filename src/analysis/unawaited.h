// Finding registers that are touched while a late access to them may still be on its way.
#pragma once

#include "analysis/graph.h"

namespace unkern::analysis {

struct Unawaited {
  StepIndex producer;
  StepIndex consumer;
  Register id;
  bool is_result;        // or else a source of the producer's
  bool is_overwritten;   // by the consumer, which otherwise reads it
  bool passes_open;      // either, or a step between them, is open
  std::uint8_t counter;  // one that covers it; Waits::kCounters if there is none
  std::uint8_t limit;    // the most that a wait on that may leave outstanding
};

/// What to make of code that is not known: an unknown step, and all that lies outside the kernel.
enum class Outside : bool { kIsTrusted, kTouchesEverything };

/// Along every path, by consumer. After each finding it goes on as if the wait were there.
std::vector<Unawaited> find_unawaited(const Program& program, const Graph& graph, Outside outside);

}  // namespace unkern::analysis
