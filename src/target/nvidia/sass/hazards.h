// What is wrong with the control codes of NVIDIA code.
#pragma once

#include "ir/findings.h"
#include "target/nvidia/sass/lifter.h"

namespace unkern::sass {

/// A scoreboard is seen as set only from the second cycle.
inline constexpr unsigned kScoreboardLatency = 2;

struct StaleReuse {
  ir::Index keeper;  // the one with `.reuse`
  ir::Index writer;
  ir::Index reader;
  ir::Access access;
};
std::vector<StaleReuse> find_stale_reuse(const Lifter& lifter, const ir::Function& function);

/// The distance between a result and its reader that the evidence covers.
unsigned cycles_for_result(const Latencies& latencies, const ir::Function& function,
                           const analysis::Dependence& dependence);

Word reuse_bit(const Generation& generation, char slot);

/// Whether the instruction after this one waits on a scoreboard that it signals.
bool is_awaited_at_once(const ir::Function& function, ir::Index index);

ir::Verdict find_hazards(const Lifter& lifter, const ir::Function& function,
                         const ir::Inquiry& inquiry);

/// Whether it is a commit, and of copies. One behind another command, such as that to forget a
/// tensor map, is waited for at once.
bool closes_a_group(const ir::Function& function, ir::Index index);

}  // namespace unkern::sass
