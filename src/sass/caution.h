#pragma once

#include <span>

#include "sass/control.h"

namespace unkern::sass {

/// Schedules `words[index]`, a line that came with no prefix, knowing nothing of what it reads and
/// writes. It waits for every barrier and stalls for as long as a word can. The instruction before
/// it stalls as long and gives up its `.reuse`; the one after it waits for the barrier that it sets.
/// Raw words among these are left as they are.
void schedule_cautiously(const isa::Table& table, const ControlRules& rules, std::span<Word> words,
                         std::size_t index);

}  // namespace unkern::sass
