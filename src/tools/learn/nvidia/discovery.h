#pragma once

#include <vector>

#include "tools/learn/nvidia/answer_cache.h"
#include "tools/learn/nvidia/region.h"

namespace unkern::learn {

struct Discovery {
  Region region;
  AnswerCache cache;
};

/// Tries the hints, then every other opcode with random bits around it. Returns a region for each
/// opcode of which some word was legal.
std::vector<Discovery> discover_opcodes(const Family& family, Oracle& oracle,
                                        std::vector<Word> hints);

}  // namespace unkern::learn
