// What has been found out about one function.
#pragma once

#include <map>

#include "tools/prototypes/state.h"

namespace unkern::prototypes {

/// How a function uses one input.
struct Use {
  /// Evidence of a type is weaker for each call that it has come through, and for being indirect.
  using Distance = std::uint8_t;
  static constexpr Distance kSure = 0, kLikely = 3, kPerhaps = 8, kNoEvidence = 0xff;

  bool is_read = false;
  bool is_possible = false;  // it reaches code that cannot be seen
  bool is_float = false;
  bool is_signed = false;   // known only from a mangled name
  bool is_indexed = false;  // as a pointer, by an amount that is not known
  std::uint8_t width = 0;   // the most bytes that anything has needed
  std::uint8_t tested = 0;  // the most bytes that a test of bits has needed, which shows no type
  Distance pointer = kNoEvidence;
  Distance integer = kNoEvidence;
  std::uint32_t extent = 0;  // the bytes that are reached through it

  bool operator==(const Use&) const = default;
};

inline void raise_extent(std::uint32_t& extent, std::int64_t to) {
  extent = std::clamp<std::int64_t>(to, extent, kMostSlots * kSlotSize);
}

struct Result {
  enum class Evidence : std::uint8_t {
    kNone,       // on some path the register holds nothing
    kOpaque,     // it is whatever code that cannot be seen leaves there
    kLeftOver,   // it is always defined, but has been used for something else
    kInherited,  // it is a callee's result
    kLikely,     // on some path it is written for no other purpose
    kSure,       // on all
  };

  Evidence evidence = Evidence::kNone;
  Value value;
};

using FunctionId = std::uint32_t;

/// A value that goes to a callee, and has to do with the caller's own inputs.
struct Handover {
  unsigned input;  // of the callee
  Value value;
};

struct Call {
  FunctionId callee = 0;
  bool is_tail = false;
  bool is_variadic = false;
  /// A stack argument is stored where it already was. A compiler that does so does it for all.
  bool restates_stack = false;
  Inputs certain = 0;               // the registers that are set for it
  Inputs possible = kAllRegisters;  // those that hold something on every path
  unsigned pushed_slots = 0;
  std::vector<Handover> handovers;
};

/// All but the calls, so that it is cheap to copy.
struct Summary {
  enum class Status : std::uint8_t {
    kWaiting,
    kTracing,
    kTraced,
    kStandard,  // an import that the C or C++ standard or POSIX describes
    kOpaque,    // any other import, or the target of a pointer
    kFailed,
  };

  /// How well the code fits Microsoft's convention.
  enum class Microsoft : std::uint8_t {
    kNo,
    kPossible,  // it fits System V's as well
    kLikely,    // under System V's it would ignore its first arguments
    kSure,      // it saves registers, or fills home slots, as only that convention has it
  };

  Address entry = 0;
  Status status = Status::kWaiting;
  std::string_view failure;
  std::string_view import_name;

  std::vector<Use> uses = std::vector<Use>(kFirstSlot);  // by input, up to the last stack slot
  std::map<unsigned, std::string> names;                 // by input
  /// Stack slots whose address is taken, with the bytes that are reached from there.
  std::map<unsigned, std::uint32_t> addressed;
  bool is_variadic = false;
  bool has_wide_vectors = false;
  bool takes_other_register = false;  // one that neither convention passes arguments in
  bool has_stack_aggregate = false;   // some of its stack is not laid out as scalars are
  bool addresses_scalars = false;     // it hands on register arguments by address, as to a logger
  bool has_open_stack = false;        // an argument there is indexed, so its end is not known
  bool forwards_stack = false;        // to code that cannot be seen
  bool ends_unseen = false;           // in a jump to such code
  bool has_blind_jump = false;        // within itself, to targets that had to be guessed
  bool copies_memory = false;         // its third input is the extent of the first two
  bool is_trivial = true;             // it calls nothing, and touches no memory but its frame
  bool is_declared = false;           // its mangled name gives all of its parameters

  bool returns = false;
  std::uint8_t x87_results = 0;  // two for a complex number
  std::array<Result, kResultRegisters.size()> results;
  Registers clobbered = 0;
  Microsoft microsoft = Microsoft::kNo;

  // What its callers show.
  Inputs possible = kAllRegisters;
  std::array<std::uint8_t, kResultRegisters.size()> result_read{};  // the width

  unsigned slots() const { return uses.size() - kFirstSlot; }
  Use& use(unsigned input) {
    if (input >= uses.size()) uses.resize(input + 1);
    return uses[input];
  }

  const Use& slot(unsigned i) const { return uses[kFirstSlot + i]; }
  Inputs registers_read() const;
  bool reads_all_slots() const;
  /// Whether the stack holds what would be in a register if it were a scalar.
  bool passes_over_registers() const;
  bool holds_long_double(unsigned i) const {
    return slot(i).is_float && slot(i).width == 16 && i % 2 == 0 && i + 1 < slots();
  }

  /// For code that cannot be seen: it may take any register, and return anything.
  void assume_anything();
  /// Decides from what the result registers hold at the exits which of them are results.
  void judge_results();
  /// Lowers `microsoft`, unless it is sure, to what the inputs that are read allow.
  void judge_convention();
};

struct Function : Summary {
  std::vector<Call> calls;
};

}  // namespace unkern::prototypes
