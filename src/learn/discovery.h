#pragma once

#include <map>

#include "learn/notebook.h"
#include "learn/region.h"

namespace unkern::learn {

struct Discovery {
  Region region;
  Notebook notebook;
};

/// Tries every opcode with random bits around it. Returns those that some word of was legal.
std::map<std::uint32_t, Discovery> discover_opcodes(const Family& family, Oracle& oracle);

}  // namespace unkern::learn
