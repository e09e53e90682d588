// What the register allocator asks of a vendor: which registers there are, how many a kernel may
// have, and the lines that put one aside.

#pragma once

#include "ir/installer.h"

namespace unkern::ir {

/// Registers that are alike. In the patterns, {0} is one of them and {1} is where it is kept.
struct RegisterClass {
  std::string_view name;
  Register first;
  unsigned count;
  unsigned alignment = 0;  // the most that a range needs; 0 if there are no virtual ones
  std::string_view copy;   // from {1} to {0}, within the class; there may be no such instruction
  std::string_view home;   // the class that keeps one which does not fit; empty for the frame
  std::string_view save;   // where a home keeps one in each of its lanes, {2} is the lane
  std::string_view restore;
  bool is_flag = false;  // instructions use it without being asked to

  bool has(Register id) const { return static_cast<unsigned>(id - first) < count; }
  bool is_kept_in_lanes() const { return save.find("{2}") != std::string_view::npos; }
};

/// Each set of registers includes the one before it.
struct Budget {
  RegisterSet owned;       // those that the function has already
  RegisterSet modest;      // with more, a usual size of block would no longer fit
  RegisterSet allowed;     // with more, it could not be launched as declared
  RegisterSet of_callers;  // in which they may keep something
  std::string limit;       // what allows no more: "with --max-registers 32"
  std::string immodesty;   // a note, for when more than the modest ones are taken
  unsigned count = 0;      // of general registers, that it has without any virtual one
  bool is_entry = true;
};

/// Consecutive instructions.
struct Interval {
  Index first;
  Index end;
};

/// The memory that one function's registers are spilled to. It has areas, whose words count from 0.
/// Where there is no way to spill, its members blame `at`.
class Frame {
 public:
  static constexpr std::size_t kAreas = 2;
  using Words = std::array<unsigned, kAreas>;

  /// What the spills need around them.
  struct Setup {
    std::string at_entry;
    std::map<Index, std::string> after;
    std::string before_calls;  // of those that the listing describes, and behind them
    std::string after_calls;
    std::uint32_t bytes = 0;
  };

  virtual ~Frame() = default;

  /// Looks at the function again, which has been lifted anew.
  virtual void survey() {}
  /// Lines that give a callee its stack. It is asked before any area is.
  virtual std::string prepare_call(std::uint32_t bytes, Index call, const char* at) = 0;
  /// Where a value can lie throughout the intervals, if it is accessed at those instructions.
  virtual std::size_t area_for(std::span<const Interval> intervals, std::span<const Index> places,
                               const char* at) = 0;
  /// The line that goes before the instruction; or behind it, if it `follows`.
  virtual std::string access(std::size_t area, unsigned word, std::string_view name, bool stores,
                             Index place, bool follows) const = 0;
  virtual Setup finish(Words used) const = 0;
  /// The registers that it has taken for itself; or that it would take, if it `may_be_needed`.
  virtual RegisterSet reserved(bool /*may_be_needed*/) const { return {}; }
};

class RegisterRules {
 public:
  virtual ~RegisterRules() = default;

  /// In the order in which they are restored.
  virtual std::span<const RegisterClass> classes() const = 0;
  /// Behind a line, it keeps the assembler from judging the choice of registers.
  virtual std::string_view unchecked_mark() const { return {}; }

  /// Whether the register at that place of a line must be odd or even, for it to assemble at all.
  virtual std::optional<unsigned> parity_at(std::string_view /*line*/, std::size_t /*at*/) const {
    return {};
  }

  // The function is lifted, with no accesses to virtual registers. `old` is what it replaces.

  /// `named` are the registers that its lines name, and `most` is 0 or a limit on the general ones.
  virtual Budget budget(const Function& function, const RegisterSet& named,
                        std::optional<Placed> old, unsigned most) const = 0;
  virtual std::unique_ptr<Frame> frame(const Function& function, const RegisterSet& named,
                                       const Budget& budget) const = 0;

  /// What it costs that registers of one bank meet in an instruction. Those that have no number yet
  /// are left out. It depends on no more than their numbers modulo kBanks.
  virtual unsigned bank_conflicts(const Instruction& instruction,
                                  std::span<const Access> accesses) const = 0;
  static constexpr unsigned kBanks = 4;
  static constexpr unsigned kIllegal = 1 << 20;

  /// Whether it goes on using its registers until some later instruction waits for it.
  virtual bool lingers(const Instruction& /*instruction*/) const { return false; }

  // Where an execution mask decides which lanes are written.

  virtual bool touches_idle_lanes(const Instruction& /*instruction*/) const { return false; }
  /// Whether a change of the mask only ever takes lanes away.
  virtual bool narrows_lanes(const Function& /*function*/, const Instruction& /*change*/) const {
    return false;
  }
  /// The lines before and behind others that are to run in all lanes. {0} keeps the mask.
  struct WholeWave {
    std::string_view keeper;  // its class
    unsigned width = 0;
    std::string_view begin;
    std::string_view end;
  };
  virtual WholeWave whole_wave(const Function& /*function*/) const { return {}; }
};

}  // namespace unkern::ir
