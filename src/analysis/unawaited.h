// Finding registers that are touched while a late access to them may still be on its way.
#pragma once

#include "analysis/blocks.h"
#include "ir/findings.h"

namespace unkern::analysis {

struct Unawaited {
  Index producer;
  Index consumer;
  Register id;
  bool is_result;        // or else a source of the producer's
  bool is_overwritten;   // by the consumer, which otherwise reads it
  bool passes_open;      // either, or an instruction between them, is open
  std::uint8_t counter;  // one that covers it; ir::kCounters if there is none
  std::uint8_t limit;    // the most that a wait on that may leave outstanding
};

/// To check is to trust: all that the compiler is seen to rely on is taken to hold, and unknown
/// code to be sound. To schedule is to be wary: unknown code touches everything, and a signal
/// vouches only for others of its very operation that the compiler has left without one.
enum class Leaning : bool { kTrusting, kWary };

/// Along every path, by consumer. After each finding it goes on as if the wait were there.
std::vector<Unawaited> find_unawaited(const Function& function, Leaning leaning);

ir::Finding describe(const Function& function, const Unawaited& found, const ir::Namer& name,
                     std::string_view fix);

}  // namespace unkern::analysis
