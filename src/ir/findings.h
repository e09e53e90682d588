// What a target finds wrong with a function's waits and stalls.

#pragma once

#include <functional>

#include "ir/function.h"

namespace unkern::ir {

struct Finding {
  Index index;  // of the instruction that comes too early
  Index other;
  std::string_view kind;
  std::string message;
  unsigned shortfall = 1;  // in cycles or wait states; an edit that raises it makes things worse
};

/// How a message speaks of an instruction: "the LDG at 0x40".
using Namer = std::function<std::string(Index)>;

struct Inquiry {
  Namer name;
  bool lists_unchecked = false;  // otherwise it is only counted, which is quicker
};

/// The kind of what is unchecked because a pair is closer than the evidence covers.
inline constexpr std::string_view kUnprovenDistance = "unproven-distance";

/// Whether scheduling can mend one of that kind, by a wait, a stall or a workaround.
bool is_mendable(std::string_view kind);

class Verdict {
 public:
  /// It starts with the instructions of unknown effect as unchecked.
  Verdict(const Function& function, const Inquiry& inquiry);

  template <typename Describe>
  void leave_unchecked(const Describe& describe) {
    ++unchecked_count;
    if (lists_unchecked_) unchecked.push_back(describe());
  }
  /// Puts both lists in the order of the code, with the worst finding of each kind for a pair.
  void settle();

  std::vector<Finding> findings;
  std::vector<Finding> unchecked;
  std::size_t unchecked_count = 0;

 private:
  bool lists_unchecked_;
};

/// Keeps one finding of each kind for an instruction, which is all that a reader needs.
void thin_out(std::vector<Finding>& settled);

}  // namespace unkern::ir
