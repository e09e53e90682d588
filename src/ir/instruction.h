// An instruction, for either vendor and every generation. It is filled in by stages: the parser
// gives it its text, Target::assemble its bytes, and Target::lift what it does. Its typed operands
// are in parts.h, and are made only when they are asked for.
//
// Both vendors track slow instructions with counters: NVIDIA's six scoreboards, which each
// instruction names, and AMD's vmcnt and its kin. An access that happens only once its counter has
// come down is *late*. One that happens a fixed number of cycles after its instruction is *timed*.

#pragma once

#include "ir/properties.h"
#include "ir/registers.h"
#include "support/bytes.h"

namespace unkern::ir {

/// An instruction's place in its function.
using Index = std::uint32_t;
inline constexpr std::uint32_t kNowhere = ~0U;

/// The slot of a register that is only taken to be read, and that nothing need wait for.
inline constexpr char kAssumed = '?';
/// That of a result which is there as soon as the sources have been read.
inline constexpr char kEarly = '<';

/// A def or a use of consecutive registers.
struct Access {
  Register first;
  std::uint8_t count = 1;
  char slot = 'x';  // which operand it is, in the vendor's own terms
  bool writes = false;
  bool is_partial = false;  // some of the old value may remain
  bool is_late = false;
  bool is_timed = !is_late;  // some are both, since the same code runs on chips of both kinds

  bool meets(const Access& other) const {
    return first < other.first + other.count && other.first < first + count;
  }
  bool covers(const Access& other) const {
    return first <= other.first && other.first + other.count <= first + count;
  }
};

/// For each counter, how many signals may still be outstanding.
class Waits {
 public:
  static constexpr unsigned kNone = 255;

  std::uint8_t counters() const { return counters_; }
  unsigned limit(unsigned counter) const {
    return (counters_ >> counter & 1) != 0 ? limits_[counter] : kNone;
  }
  void add(unsigned counter, unsigned most = 0) {
    if (most >= limit(counter)) return;
    counters_ |= 1U << counter;
    limits_[counter] = most;
  }

 private:
  std::uint8_t counters_ = 0;
  std::array<std::uint8_t, kCounters> limits_{};
};

struct Guard {
  static constexpr Register kNone = 0xffff;

  Register predicate = kNone;
  bool is_negated = false;

  bool excludes(Guard other) const {
    return predicate != kNone && predicate == other.predicate && is_negated != other.is_negated;
  }
  bool operator==(const Guard&) const = default;
};

/// What all instructions of one form have in common. Each target adds its own members, and keeps
/// these for as long as it lives.
struct Opcode {
  std::string_view mnemonic;
  const Properties* properties = nullptr;  // null if they are unknown
  std::uint16_t timing = 0;                // the number that the target's latencies go by

  bool has(std::string_view key) const { return properties != nullptr && properties->has(key); }
};

/// What an instruction does.
struct Effects {
  const Opcode* opcode = nullptr;
  std::uint32_t first_access = 0;  // among those of its function
  Index target = kNowhere;
  Guard guard;
  std::uint8_t access_count = 0;
  Flow flow = Flow::kNext;
  std::uint8_t tag = 0;     // the kind of entry that it pushes or pops
  std::uint8_t cycles = 1;  // until the next one starts
  std::uint8_t result_signals = 0;
  std::uint8_t source_signals = 0;
  std::uint8_t queue = 0;         // those of one queue finish in order; 0 is none
  std::uint8_t source_queue = 0;  // and those of one of these read their sources in order
  Waits waits;
  bool is_conditional = false;
  bool is_unknown = false;      // it may read and write everything
  bool drains_sources = false;  // it comes after all that its source queue has to read
  bool is_fence = false;        // it has an effect that registers do not show
  bool changes_lanes = false;   // it writes the execution mask
  bool has_literal = false;

  bool is_call_into_the_unknown() const { return flow == Flow::kCall && target == kNowhere; }
};

/// With the control code and the hidden bits.
struct Encoding {
  std::array<std::uint8_t, 20> data{};
  std::uint8_t size = 0;  // 0 until it is assembled

  Bytes bytes() const { return {data.data(), size}; }
};

struct Instruction : Effects {
  std::uint32_t offset = 0;
  /// The control code as it is written. Even if it is empty, it stands where the line starts.
  std::string_view prefix;
  /// The rest of the line, in which targets are labels and symbols.
  std::string_view text;
  /// It is kept when the function is assembled again, unless it depends on where things lie.
  Encoding encoding;
  bool depends_on_layout = false;
  bool is_relocated = false;
  bool is_open = false;  // its scheduling is yet to be worked out

  static Instruction written(std::string_view prefix, std::string_view text) {
    Instruction instruction;
    instruction.prefix = prefix;
    instruction.text = text;
    return instruction;
  }

  /// For messages.
  const char* line() const { return prefix.data(); }
  void set_effects(const Effects& effects) { Effects::operator=(effects); }
};

}  // namespace unkern::ir
