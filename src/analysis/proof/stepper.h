// Running instructions on terms in place of numbers.
#pragma once

#include "analysis/proof/layout.h"

namespace unkern::proof {

/// Runs the instructions of one function's edges.
class Stepper {
 public:
  Stepper(const Subjects& subjects, Side side, const analysis::Ordering& ordering,
          const Layout& layout, Trace& trace);
  void run(const PairedGraph& graph, EdgeIndex index, Value together, State& state);

  /// What the branch of a node tests.
  Value condition(Index index, NodeIndex node, State& state);

  /// Each that differs from the one before it.
  std::vector<Lanes> guards;

 private:
  template <typename T>
  std::uint32_t size_of(const Both<std::vector<T>>& both) const {
    return both[side_].size();
  }

  Value& location_of(ir::Register id) { return state_[layout_.locations[id]]; }

  Value value_of(ir::Input input);
  Lanes guard_of(const ir::Statement& statement);
  Value narrow(Value value, Lanes lanes);
  void fetch_inputs(const ir::Statement& statement, Lanes lanes);
  void step(Index index, bool is_taken);
  void compute(Index index, const ir::Statement& statement, Lanes lanes);
  bool make_plain_sum(const Operation::Sum& sum);
  Value add_operation(Index index, const Operation& operation, Lanes lanes, std::uint32_t event);
  template <typename Make>
  void write_results(const ir::Statement& statement, Lanes lanes, const Make& make);
  Value part_of(Value whole, std::uint32_t number);
  void write(ir::Register id, Value value, Lanes lanes, const Operation::Result& result);
  Value merge(Value value, Value old, Lanes lanes);
  Value select(Lanes lanes, Value inside, Value outside);
  bool is_zero(Value value) const;
  Value simplify(const Operation& operation);
  Value lane_of(Value vector, Value lane) const;
  std::optional<std::uint32_t> frame_offset(const ir::Statement& statement) const;
  std::optional<Location> first_slot_of(const ir::Statement& statement) const;
  bool access_slots(const ir::Statement& statement, Lanes lanes);
  Event event_for(Index index, analysis::Claim claim) const;
  bool reads_arguments(const Operation& operation) const;
  void act(Index index, const ir::Statement& statement, Lanes lanes);
  void wait(Index index);
  void note_read(ir::Input input);
  void note_guard(const ir::Statement& statement);
  void begin_stretch(Index start);
  void end_stretch();

  const Subject& subject_;
  const ir::Semantics& semantics_;
  const Side side_;
  const analysis::Ordering& ordering_;
  const Layout& layout_;
  Trace& trace_;
  Values& values_;
  const std::uint32_t stack_top_;  // above the frame's start
  const Value zero_;
  std::vector<bool> is_named_;  // as a meeting place, by instruction
  std::array<std::pair<ir::Input, Value>, 256> constants_{};
  std::vector<Value> arguments_;

  // Of the edge at hand.
  Value* state_ = nullptr;
  EdgeIndex edge_ = 0;
  std::uint32_t birth_ = 0;
  Value together_ = 0;  // since when the same threads have run together
  std::uint32_t meetings_ = 0;
  std::uint32_t run_ = 0;
  Trace::Path path_;
};

}  // namespace unkern::proof
