#pragma once

#include <map>

#include "learn/notebook.h"
#include "learn/region.h"

namespace unkern::learn {

struct Discovery {
  Region region;
  Notebook notebook;
};

/// Tries the hints, then every other opcode with random bits around it. Returns the opcodes of
/// which some word was legal.
std::map<std::uint32_t, Discovery> discover_opcodes(const Family& family, Oracle& oracle,
                                                    std::vector<Word> hints);

}  // namespace unkern::learn
