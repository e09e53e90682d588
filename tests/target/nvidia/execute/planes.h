// Gives each thread of a Trial several words: plane N has the Nth word of every thread.
#pragma once

#include "running.h"

namespace unkern::test {

struct Planes {
  unsigned threads = 32;
  Words words = Words(std::size_t{64} * threads);

  /// Register N comes from plane N, and goes back there.
  std::string loads(unsigned first, unsigned count) const {
    std::string lines;
    for (unsigned i = first; i < first + count; ++i)
      put(lines, "LDG.E R", i, ", desc[UR4][R2.64+", Hex{4 * threads * i}, "]\n");
    return lines;
  }
  std::string stores(unsigned first, unsigned count) const {
    std::string lines;
    for (unsigned i = first; i < first + count; ++i)
      put(lines, "STG.E desc[UR4][R2.64+", Hex{4 * threads * i}, "], R", i, "\n");
    return lines;
  }

  std::uint32_t& at(unsigned plane, unsigned thread) { return words[plane * threads + thread]; }
  Words plane(unsigned number) const {
    return words_by(threads, [&](unsigned thread) { return words[number * threads + thread]; });
  }

  Trial trial(const std::string& lines) const {
    return {.lines = lines, .words = words, .geometry = {.block = {threads}, .shared = 32768}};
  }
  void run(const std::string& lines) { words = trial(lines)(); }
};

}  // namespace unkern::test
