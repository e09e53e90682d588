// What registers hold, as terms. Both functions' are in one store.
//
// A term is made of *leaves*: constants, the results of loads and effects, and phis, which choose
// by the way that control came. In a loop, a term stands for its value with the latest value of
// each leaf. A term's *birth* says where in the graph the last of its leaves arises.
#pragma once

#include <unordered_map>

#include "analysis/proof/paired_graph.h"

namespace unkern::proof {

using Value = std::uint32_t;
using Rule = Operation::Result::Rule;

/// The lanes that a guard lets through, as the values of its two inputs.
struct Lanes {
  Value first = 0;
  Value second = 0;

  bool is_all() const { return first == 0; }
  bool operator==(const Lanes&) const = default;
};

struct Term {
  enum class Kind : std::uint8_t {
    kConstant,   // an Input; if that is a register, what it held at the start
    kFrame,      // the address of the frame, plus `number`
    kUndefined,  // what a register or a slot held at the start, if nothing had set it
    kPlace,      // the threads that are together where the edge `number` starts
    kPhi,        // an argument for each way into the node `number`
    kReturned,   // an argument for each return to the call of the node `number`
    kOperation,  // its first result; it lies on the edge `number`
    kPart,       // the result `number` of its argument
    kSelect,     // its first argument in `lanes`, and elsewhere its second
  };

  Kind kind;
  ir::Input::Kind constant = ir::Input::Kind::kNone;
  Side side = kOld;
  bool is_per_warp = false;  // only known of those that are undefined or constant
  std::uint32_t count = 0;   // of arguments
  std::uint32_t first = 0;
  std::uint32_t birth = 0;
  std::uint32_t number = 0;
  /// The instruction of an operation, or the start of the routine whose argument a phi is.
  Index index = kNowhere;
  /// For a load or an effect, its place among the events.
  std::uint32_t event = kNowhere;
  /// An operation's result means something only in these.
  Lanes lanes;
  const Operation* operation = nullptr;

  bool is_passed_to_routine() const { return kind == Kind::kPhi && index != kNowhere; }
  bool is_number() const { return kind == Kind::kConstant && constant == ir::Input::Kind::kNumber; }
};

constexpr std::uint32_t birth_at(NodeIndex node) { return 2 * node + 1; }
constexpr std::uint32_t birth_behind(NodeIndex node) { return 2 * node + 2; }

class Values {
 public:
  explicit Values(std::size_t expected);

  std::size_t size() const { return terms_.size(); }

  const Term& operator[](Value value) const { return terms_[value]; }
  std::span<const Value> arguments_of(Value value) const {
    return {arguments_.data() + terms_[value].first, terms_[value].count};
  }

  /// Its birth is raised to that of its arguments.
  [[gnu::always_inline]] Value add(const Term& fields, std::span<const Value> arguments = {}) {
    std::uint32_t birth = std::max(fields.birth, birth_of_lanes(fields));
    const std::uint32_t first = arguments_.size();
    for (const Value argument : arguments) {
      birth = std::max(birth, terms_[argument].birth);
      arguments_.push_back(argument);
    }
    Term& term = terms_.emplace_back() = fields;
    term.first = first;
    term.count = arguments.size();
    term.birth = birth;
    return terms_.size() - 1;
  }
  /// Each of these is made once. Code addresses are made once for each side.
  Value constant(ir::Input input, Side side = kOld);
  Value frame(std::uint32_t offset);
  /// For a phi whose arguments were not all known when it was made.
  void set_arguments(Value phi, std::span<const Value> arguments);
  void set_per_warp(Value value) { terms_[value].is_per_warp = true; }

  /// Replaces each phi that has only one value to choose from. That is the last change.
  void drop_idle_phis();

  /// The result of `operation` that `value` is, as a set of lanes; with its inputs.
  struct Mask {
    Rule rule = Rule::kUnknown;
    Value a = 0;
    Value b = 0;
  };
  Mask as_mask(Value value) const;

  Value resolve(Value value) const {
    while (value < replacements_.size() && replacements_[value] != value)
      value = replacements_[value];
    return value;
  }

 private:
  std::uint32_t birth_of_lanes(const Term& term) const {
    const bool depends = term.operation == nullptr || term.operation->is_across_lanes;
    return depends ? std::max(terms_[term.lanes.first].birth, terms_[term.lanes.second].birth) : 0;
  }
  Value once(std::uint64_t key, const Term& term);

  std::vector<Term> terms_;  // the first stands for no value
  std::vector<Value> arguments_;
  std::vector<Value> replacements_;
  std::unordered_map<std::uint64_t, Value> constants_;
};

}  // namespace unkern::proof
