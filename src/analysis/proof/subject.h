// The two functions of a proof, and how it fails.
#pragma once

#include <functional>

#include "analysis/blocks.h"
#include "ir/semantics.h"

namespace unkern::proof {

using ir::Index, ir::kNowhere, ir::Operation;

/// An index into all that exists once for each function.
enum Side : std::uint8_t { kOld, kNew };
inline constexpr Side kSides[] = {kOld, kNew};

template <typename T>
using Both = std::array<T, 2>;

struct Subject {
  const ir::Function& function;
  const ir::Semantics& semantics;
  std::uint32_t frame_size = 0;
  /// "line 80", or nothing for an instruction that has none. It may be empty.
  std::function<std::string(Index)> line_of;

  const ir::Statement& statement(Index index) const { return semantics.statements[index]; }
  const Operation& operation(Index index) const { return *statement(index).operation; }
  /// "line 80", or "the instruction at 0x4f0".
  std::string place(Index index) const;
  /// "the STG of line 80", or "the STG at 0x4f0".
  std::string name(Index index) const;
  /// "the original's STG at 0x4f0"
  std::string name_as_original(Index index) const;
};

using Subjects = Both<Subject>;

/// Where the new function is not known to do what the old one does. It is thrown.
struct Difference {
  Index index;  // in the new function
  std::string message;
};

/// Keeps a proof's time in proportion to the code, whatever that is like.
class Budget {
 public:
  explicit Budget(std::size_t units) : left_(units) {}

  /// Throws Difference.
  void spend(std::size_t units, Index at) {
    if (units > left_) throw Difference{at, "a proof would take too long for code of this size"};
    left_ -= units;
  }

 private:
  std::size_t left_;
};

}  // namespace unkern::proof
