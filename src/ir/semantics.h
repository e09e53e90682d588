// What a function computes, as far as a proof or a reordering needs to know. Each instruction is a
// *statement*: under a guard, an operation turns inputs into results. Few operations say more than
// their name, and two of one name give the same results for the same inputs.

#pragma once

#include <deque>
#include <unordered_map>

#include "ir/function.h"

namespace unkern::ir {

/// One word that a statement reads.
class Input {
 public:
  enum class Kind : std::uint8_t {
    kNone,
    kRegister,
    kNumber,
    kConstant,      // a word of a constant bank
    kSymbol,        // what the loader fills in, or a distance to it, by the number of its name
    kCodeAddress,   // of an instruction that control may go to
    kMeetingPlace,  // an instruction that is only named as where threads meet again
    kUnknown,       // it equals nothing
  };

  constexpr Input() = default;
  constexpr Input(Kind kind, std::uint32_t value) : kind_(kind), value_(value) {}
  static constexpr Input of(Register id) { return {Kind::kRegister, id}; }
  static constexpr Input number(std::uint32_t value) { return {Kind::kNumber, value}; }
  static constexpr Input constant(unsigned bank, std::uint32_t offset) {
    return {Kind::kConstant, bank << 24 | offset};
  }

  constexpr Kind kind() const { return kind_; }
  constexpr std::uint32_t value() const { return value_; }
  constexpr bool is_register() const { return kind_ == Kind::kRegister; }
  bool operator==(const Input&) const = default;

 private:
  Kind kind_ = Kind::kNone;
  std::uint32_t value_ = 0;
};

/// What operations read and write besides registers. Two keep their order if one writes what the
/// other reads or writes.
using Resources = std::uint32_t;
namespace resources {
inline constexpr Resources kGlobal = 1, kShared = 2, kLocal = 4, kTensor = 8, kMemory = 15;
/// All that other threads can see the order of: atomics, volatile accesses, fences, clocks.
inline constexpr Resources kOrder = 16;
/// What a warp knows of where its threads will meet or return.
inline constexpr Resources kControl = 32;
inline constexpr Resources kEverything = ~Resources{0};

constexpr Resources counters(std::uint8_t mask) { return Resources{mask} << 8; }
/// Those that a space of MemoryAccess may overlap.
Resources of_space(std::string_view space);
}  // namespace resources

struct Operation {
  enum class Kind : std::uint8_t {
    kNothing,  // or only takes time, or jumps
    kPure,
    kLoad,
    kEffect,
    kWait,    // for the counters of its instruction
    kOpaque,  // an effect that may read and write every register
  };

  struct Result {
    /// How it follows from the inputs `a` and `b`. All but a copy take them as sets of lanes.
    enum class Rule : std::uint8_t {
      kUnknown,
      kCopy,
      kWithinBoth,
      kWithout,  // those of a that b lacks
      kUnion,
      kEitherAlone,
    };

    Rule rule = Rule::kUnknown;
    std::uint8_t a = 0;
    std::uint8_t b = 0;
    bool is_guarded = true;  // it keeps its old value in the lanes that do not execute
  };

  /// The same with its inputs in another order.
  struct Variant {
    std::uint32_t name;
    std::vector<std::uint8_t> order;  // for each of the variant's inputs, which of ours it is
  };

  /// The first result, if that is a sum of some inputs and a product.
  struct Sum {
    static constexpr std::uint8_t kAbsent = 0xff;

    std::uint8_t addends = 0;  // a bit for each
    std::uint8_t scaled = kAbsent;
    std::uint8_t factor = kAbsent;
    bool shifts = false;     // the factor is an exponent of two
    std::uint8_t shift = 0;  // that exponent, if no input has it

    bool is_known() const { return addends != 0 || scaled != kAbsent; }
  };

  /// A plain access to one run of bytes.
  struct Address {
    std::uint32_t mode = 0;  // a name for how its inputs are added; 0 if that is not known
    std::uint32_t size = 0;
    std::uint32_t inputs = 0;     // a bit for each, without the offset's
    std::uint32_t low_words = 0;  // those among them that are no upper halves
    std::uint8_t data = 0;        // the first input that a store writes
    bool is_unscaled = false;
  };

  enum class Lane : std::uint8_t { kNone, kRead, kWrite };

  std::uint32_t name = 0;
  Kind kind = Kind::kPure;
  Resources reads = 0;
  Resources writes = 0;
  std::vector<Result> results;
  std::vector<Variant> variants;
  std::uint32_t family = 0;     // the least name among its variants
  std::uint32_t unordered = 0;  // a bit for each input that they move
  Sum sum;
  Address address;
  Lane lane = Lane::kNone;  // it reads (vector, lane), or writes (value, lane, vector)
  bool is_across_lanes = false;
  bool is_per_thread = false;  // threads get other results from the same inputs
  bool is_scalar = false;      // an access for the whole wave, in no order with those of its lanes
  bool takes_pointer = false;  // a load whose first two inputs are an address
  bool may_poll = false;       // a load that would look the same if it were volatile
  bool discards = false;       // a load after which the bytes are lost
  bool decides = false;        // a branch that tests more than its guard
  bool holds_registers = false;  // it begins or ends the time in which Semantics::held are in use
  bool is_fixed = false;         // nothing is to be moved past it
  bool converges = false;        // a warp's threads may wait for each other here

  bool is_effect() const { return kind == Kind::kEffect || kind == Kind::kOpaque; }
  bool is_copy() const { return !results.empty() && results[0].rule == Result::Rule::kCopy; }
  void add_variant(std::uint32_t variant, std::vector<std::uint8_t> order);
  /// Makes it a load or an effect, with the resources of these accesses.
  void access(std::span<const Memory> memory, bool is_volatile);
  void become_fence();
};

/// Numbers for texts, from 1.
class Names {
 public:
  std::uint32_t operator()(const std::string& text) {
    return numbers_.try_emplace(text, numbers_.size() + 1).first->second;
  }

 private:
  std::unordered_map<std::string, std::uint32_t> numbers_;
};

struct Statement {
  const Operation* operation = nullptr;
  std::uint32_t first_input = 0;
  std::uint32_t first_result = 0;
  std::uint16_t input_count = 0;
  /// A branch that decides is taken where its operation gives false.
  bool is_inverted = false;
  std::int32_t offset = 0;  // of an address
  /// What may not have finished where it starts, as bits of the target's own, if waits are no
  /// instructions. An edited statement must not have more.
  std::uint8_t unfinished = 0;
  /// Together they say which lanes execute: a predicate and its sense, or the halves of a mask.
  std::array<Input, 2> guard{};
};

/// The senses of a predicate in a guard. No name has their numbers.
inline constexpr Input kIfTrue{Input::Kind::kSymbol, ~0U};
inline constexpr Input kIfFalse{Input::Kind::kSymbol, ~1U};

/// A statement for each instruction of a function. Operations and names belong to the target.
struct Semantics {
  std::vector<Statement> statements;
  std::vector<Input> inputs;
  std::vector<Register> results;

  /// Why there is no telling what the code does.
  std::optional<std::pair<Index, std::string>> obstacle;
  /// Why other code may count on where its instructions lie; empty if none does.
  std::string doubt;
  /// The instructions whose addresses its constants hold.
  std::vector<Index> pointers;
  bool uses_module = false;  // its variables, its constants or its functions
  std::uint32_t banks =
      0;  // a bit for each constant bank that it reads, but that of the parameters
  /// Where stalls cannot be checked, each instruction's; none for one that is safe before any
  /// other.
  std::vector<std::optional<std::uint8_t>> unchecked_stalls;

  /// What the launch or the caller sets. The rest starts undefined.
  RegisterSet arguments;
  RegisterSet constant_pointers;  // among those, addresses of memory that no kernel writes
  RegisterSet held;  // those that instructions go on using after they are issued, with no counter
  RegisterSet per_warp;             // which its threads have only once
  bool threads_part = false;        // at branches, so that no mask says which run together
  std::array<Input, 2> launched{};  // the mask of a kernel's lanes, if there is one
  Input stack_top;                  // none if a frame starts at address 0
  bool has_own_frame = false;       // accesses to local memory at fixed addresses reach it

  std::span<const Input> inputs_of(const Statement& statement) const {
    return std::span(inputs).subspan(statement.first_input, statement.input_count);
  }
  std::span<const Register> results_of(const Statement& statement) const {
    return std::span(results).subspan(statement.first_result, statement.operation->results.size());
  }

  void reserve(std::size_t instructions);
  /// Starts the next statement, which gets all that is added until it is closed.
  Statement& open(const Operation& operation) {
    return statements.emplace_back(Statement{&operation, static_cast<std::uint32_t>(inputs.size()),
                                             static_cast<std::uint32_t>(results.size())});
  }
  void add_inputs(Register first, unsigned count) {
    for (unsigned i = 0; i < count; ++i) inputs.push_back(Input::of(first + i));
  }
  void add_results(Register first, unsigned count) {
    for (unsigned i = 0; i < count; ++i) results.push_back(first + i);
  }
  void close() { statements.back().input_count = inputs.size() - statements.back().first_input; }
  void give_up(Index at, std::string why) {
    if (!obstacle) obstacle.emplace(at, std::move(why));
  }
};

/// All that a kernel's launch and its code agree on, each part by a name for messages. A listing of
/// kernels may leave some unsaid.
using Contract = std::map<std::string, std::optional<std::uint64_t>>;

}  // namespace unkern::ir
