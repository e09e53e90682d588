#include "analysis/proof/trace.h"

#include "support/text.h"

namespace unkern::proof {
namespace {

using ir::Input;

/// A value for each *location*: the registers that either function uses, and then the slots.
using State = std::vector<Value>;
using Location = std::uint16_t;

constexpr std::uint32_t kWord = 4;
constexpr std::uint32_t kMostSlots = 2048;
constexpr Location kNoLocation = 0xffff;

/// What the tracers of both functions agree on.
struct Layout {
  Layout(const Subjects& subjects, Slots plan, Trace& trace) : slots(plan) {
    // The last stands for all that is no register, which spares a branch.
    std::array<bool, ir::RegisterSet::kSize + 1> is_used{};
    const auto note = [&](Input input) {
      is_used[input.is_register() ? input.value() : ir::RegisterSet::kSize] = true;
    };
    for (const Subject& subject : subjects) {
      std::ranges::for_each(subject.semantics.inputs, note);
      for (const ir::Register id : subject.semantics.results) is_used[id] = true;
      for (const ir::Statement& statement : subject.semantics.statements) note(statement.guard[0]);
      subject.function.reserved.for_each([&](ir::Register id) { is_used[id] = true; });
    }
    warp_places.fill(kNoLocation);
    for (ir::Register id = 0; id < ir::RegisterSet::kSize; ++id) {
      if (!is_used[id]) continue;
      locations[id] = trace.registers.size();
      trace.registers.push_back(id);
      const ir::Semantics& semantics = subjects[kOld].semantics;
      if (!semantics.threads_part || !semantics.per_warp.contains(id)) continue;
      warp_places[id] = trace.warp_registers.size();
      trace.warp_registers.push_back(id);
    }
    first_slot = trace.registers.size();
    const auto& [old, fresh] = subjects;
    frame_start = slots == Slots::kAll ? 0 : align_up(old.frame_size, kWord);
    const std::uint32_t end =
        slots == Slots::kNone ? 0 : std::max(old.frame_size, fresh.frame_size);
    size = first_slot + std::min((end - std::min(end, frame_start)) / kWord, kMostSlots);
  }

  Slots slots;
  std::array<Location, ir::RegisterSet::kSize> locations{};  // by register
  std::array<Location, ir::RegisterSet::kSize> warp_places{};
  Location first_slot;
  Location size;
  std::uint32_t frame_start;  // where the first slot lies
};

/// Runs the instructions of one function's edges.
class Stepper {
 public:
  Stepper(const Subjects& subjects, Side side, const analysis::Ordering& ordering,
          const Layout& layout, Trace& trace)
      : subject_(subjects[side]),
        semantics_(subject_.semantics),
        side_(side),
        ordering_(ordering),
        layout_(layout),
        trace_(trace),
        values_(trace.values),
        stack_top_(subjects[layout.slots == Slots::kNone ? kOld : side].frame_size),
        is_named_(subject_.function.instructions.size()) {
    for (const Input input : semantics_.inputs) {
      if (input.kind() == Input::Kind::kMeetingPlace) is_named_[input.value()] = true;
    }
  }

  void run(const PairedGraph& graph, EdgeIndex index, Value together, State& state) {
    const Edge& edge = graph.edges[index];
    state_ = state.data();
    edge_ = index;
    birth_ = birth_behind(edge.from);
    together_ = together;
    meetings_ = run_ = 0;
    path_ = {{size_of(trace_.effects)}, {size_of(trace_.loads)}, {size_of(trace_.stretches)}};
    const auto runs = graph.runs_of(edge, side_);
    begin_stretch(runs.empty() ? graph.nodes[edge.from].at[side_] : runs[0].first);
    bool is_taken = edge.starts_taken[side_];
    for (const auto [first, end] : runs) {
      if (first < is_named_.size() && is_named_[first])
        trace_.meeting_places[side_].try_emplace(first, index, meetings_);
      for (Index i = first; i < end; ++i) step(i, std::exchange(is_taken, false));
      ++run_;
    }
    const Node& to = graph.nodes[edge.to];
    if (to.kind == Node::Kind::kBranch) {
      const ir::Statement& branch = subject_.statement(to.at[side_]);
      note_guard(branch);
      for (const Input input : semantics_.inputs_of(branch)) note_read(input);
    }
    end_stretch();
    path_.effects.end = size_of(trace_.effects);
    path_.loads.end = size_of(trace_.loads);
    path_.stretches.end = size_of(trace_.stretches);
    trace_.paths[side_][index] = path_;
  }

  /// What the branch of a node tests.
  Value condition(Index index, NodeIndex node, State& state) {
    state_ = state.data();
    const ir::Statement& statement = subject_.statement(index);
    const Lanes lanes = guard_of(statement);
    if (!statement.operation->decides) return lanes.first;
    arguments_.clear();
    for (const Input input : semantics_.inputs_of(statement)) arguments_.push_back(value_of(input));
    arguments_.insert(arguments_.end(), {lanes.first, lanes.second});
    return values_.add({.kind = Term::Kind::kOperation,
                        .side = side_,
                        .birth = birth_at(node),
                        .index = index,
                        .operation = statement.operation},
                       arguments_);
  }

  /// Each that differs from the one before it.
  std::vector<Lanes> guards;

 private:
  template <typename T>
  std::uint32_t size_of(const Both<std::vector<T>>& both) const {
    return both[side_].size();
  }

  Value& location_of(ir::Register id) { return state_[layout_.locations[id]]; }

  Value value_of(Input input) {
    if (input.is_register()) return location_of(input.value());
    if (input == semantics_.stack_top && subject_.function.is_entry)
      return values_.frame(stack_top_);
    if (input.kind() == Input::Kind::kUnknown) return values_.constant(input);
    // Few constants make up most uses.
    auto& [known, value] = constants_[input.value() * 0x9e3779b1 >> 24];
    if (known != input) known = input, value = values_.constant(input, side_);
    return value;
  }

  Lanes guard_of(const ir::Statement& statement) {
    if (statement.guard[0] == Input()) return {};
    const Lanes lanes{value_of(statement.guard[0]),
                      statement.guard[1] != Input() ? value_of(statement.guard[1]) : 0};
    if (guards.empty() || guards.back() != lanes) guards.push_back(lanes);
    return lanes;
  }

  Value narrow(Value value, Lanes lanes) {
    return lanes.is_all() || values_[value].kind != Term::Kind::kSelect
               ? value
               : trace_.masks.narrow(value, lanes, false);
  }

  void fetch_inputs(const ir::Statement& statement, Lanes lanes) {
    arguments_.clear();
    for (const Input input : semantics_.inputs_of(statement)) {
      arguments_.push_back(narrow(value_of(input), lanes));
      note_read(input);
    }
  }

  void step(Index index, bool is_taken) {
    const ir::Statement& statement = subject_.statement(index);
    const Operation& operation = *statement.operation;
    if (operation.kind == Operation::Kind::kNothing) return;
    if (operation.kind == Operation::Kind::kWait) return wait(index);
    note_guard(statement);
    const Lanes lanes = is_taken && !operation.decides ? Lanes() : guard_of(statement);
    fetch_inputs(statement, operation.is_across_lanes ? Lanes() : lanes);
    if (operation.kind == Operation::Kind::kPure) {
      compute(index, statement, lanes);
    } else if (!access_slots(statement, lanes)) {
      act(index, statement, lanes);
    }
    if (ordering_.awaited() == 0) return;
    for (unsigned rest = subject_.function.instructions[index].result_signals & ordering_.awaited();
         rest != 0; rest &= rest - 1)
      ++path_.issued[std::countr_zero(rest)];
  }

  void compute(Index index, const ir::Statement& statement, Lanes lanes) {
    const Operation& operation = *statement.operation;
    const Value simple = operation.results.size() == 1 ? simplify(operation) : 0;
    if (simple != 0)
      return write(semantics_.results_of(statement)[0], simple, lanes, operation.results[0]);
    write_results(statement, lanes,
                  [&] { return add_operation(index, operation, lanes, kNowhere); });
  }

  Value add_operation(Index index, const Operation& operation, Lanes lanes, std::uint32_t event) {
    if (operation.is_across_lanes && semantics_.threads_part) arguments_.push_back(together_);
    return values_.add({.kind = Term::Kind::kOperation,
                        .side = side_,
                        .birth = event != kNowhere ? birth_ : 0,
                        .number = edge_,
                        .index = index,
                        .event = event,
                        .lanes = lanes,
                        .operation = &operation},
                       arguments_);
  }

  // The term of the whole is made only if some result needs it.
  template <typename Make>
  void write_results(const ir::Statement& statement, Lanes lanes, const Make& make) {
    const auto ids = semantics_.results_of(statement);
    Value whole = 0;
    for (std::uint32_t i = 0; i < ids.size(); ++i) {
      const Operation::Result& result = statement.operation->results[i];
      Value value = result.rule == Rule::kCopy ? arguments_[result.a]
                    : result.rule == Rule::kUnion
                        ? trace_.masks.union_of(arguments_[result.a], arguments_[result.b])
                        : 0;
      if (value == 0 && whole == 0) whole = make();
      if (value == 0) value = i == 0 ? whole : part_of(whole, i);
      write(ids[i], value, lanes, result);
    }
  }

  Value part_of(Value whole, std::uint32_t number) {
    return values_.add({.kind = Term::Kind::kPart, .side = side_, .number = number}, {&whole, 1});
  }

  void write(ir::Register id, Value value, Lanes lanes, const Operation::Result& result) {
    if (const Location place = layout_.warp_places[id]; place != kNoLocation)
      trace_.stretches[side_].back().written.insert(place);
    write(location_of(id), value, result.is_guarded ? lanes : Lanes());
  }

  // Two writes under opposite guards give the same term in either order.
  void write(Value& location, Value value, Lanes lanes) {
    if (lanes.is_all()) return void(location = value);
    Value old = location;
    while (values_[old].kind == Term::Kind::kSelect &&
           trace_.masks.is_within(values_[old].lanes, lanes, false))
      old = values_.arguments_of(old)[1];
    if (narrow(old, lanes) == value) return void(location = old);
    if (values_[old].kind == Term::Kind::kSelect &&
        are_opposite(values_, values_[old].lanes, lanes)) {
      const Lanes other = values_[old].lanes;
      old = values_.arguments_of(old)[0];
      if (values_[lanes.second].number == ir::kIfFalse.value())
        std::swap(value, old), lanes = other;
    }
    location = values_.add({.kind = Term::Kind::kSelect, .side = side_, .lanes = lanes},
                           std::array{value, old});
  }

  bool is_zero(Value value) const {
    return values_[value].is_number() && values_[value].number == 0;
  }

  // Sums that are copies or lead into the frame, and scalars that were kept in a lane.
  Value simplify(const Operation& operation) {
    if (operation.lane == Operation::Lane::kRead) return lane_of(arguments_[0], arguments_[1]);
    const Operation::Sum& sum = operation.sum;
    if (sum.addends == 0 || (sum.scaled != sum.kAbsent && !is_zero(arguments_[sum.scaled]) &&
                             (sum.shifts || !is_zero(arguments_[sum.factor]))))
      return 0;
    Value base = 0;
    std::uint32_t offset = 0;
    for (unsigned rest = sum.addends; rest != 0; rest &= rest - 1) {
      const Value addend = arguments_[std::countr_zero(rest)];
      if (!values_[addend].is_number() && std::exchange(base, addend) != 0) return 0;
      if (values_[addend].is_number()) offset += values_[addend].number;
    }
    if (base == 0) return values_.constant(Input::number(offset));
    if (values_[base].kind == Term::Kind::kFrame)
      return values_.frame(values_[base].number + offset);
    return offset == 0 ? base : 0;
  }

  Value lane_of(Value vector, Value lane) const {
    constexpr int kMostWrites = 128;
    constexpr unsigned kFewestLanes = 32;
    for (int i = 0; i < kMostWrites && values_[lane].is_number(); ++i) {
      const Operation* writer = values_[vector].operation;
      if (writer == nullptr || writer->lane != Operation::Lane::kWrite) break;
      const auto inputs = values_.arguments_of(vector);
      if (inputs[1] == lane) return inputs[0];
      const unsigned lanes = std::max(subject_.function.wave_size, kFewestLanes);
      if (!values_[inputs[1]].is_number() ||
          (values_[inputs[1]].number - values_[lane].number) % lanes == 0)
        break;
      vector = inputs[2];
    }
    return 0;
  }

  // Where in the frame an access lies, if that is the same whenever it runs.
  std::optional<std::uint32_t> frame_offset(const ir::Statement& statement) const {
    const Operation::Address& address = statement.operation->address;
    std::uint32_t offset = statement.offset;
    int bases = semantics_.stack_top != Input() ? 0 : 1;
    for (unsigned rest = address.inputs; rest != 0; rest &= rest - 1) {
      const Term& term = values_[arguments_[std::countr_zero(rest)]];
      if (term.kind != Term::Kind::kFrame && !term.is_number()) return {};
      bases += term.is_number() ? 0 : 1;
      offset += term.number;
    }
    // What is aligned is the top of a stack that grows down.
    const std::uint32_t distance = semantics_.stack_top != Input() ? stack_top_ - offset : offset;
    const bool is_whole = address.size % kWord == 0 && distance % address.size == 0;
    return bases == 1 && is_whole ? std::optional(offset) : std::nullopt;
  }

  bool access_slots(const ir::Statement& statement, Lanes lanes) {
    const Operation& operation = *statement.operation;
    const ir::Resources touched = operation.reads | operation.writes;
    const bool is_opaque = operation.kind == Operation::Kind::kOpaque;
    if ((touched & ir::resources::kLocal) == 0 ||
        (operation.writes == ir::resources::kEverything && !is_opaque))
      return false;
    const Operation::Address& address = operation.address;
    const auto offset = touched == ir::resources::kLocal && address.is_unscaled && address.size != 0
                            ? frame_offset(statement)
                            : std::nullopt;
    const std::uint64_t first =
        layout_.first_slot + (offset.value_or(0) - layout_.frame_start) / kWord;
    const std::uint32_t count = address.size / kWord;
    if (!offset || *offset < layout_.frame_start || first + count > layout_.size ||
        *offset + address.size > subject_.frame_size) {
      if (layout_.slots == Slots::kAll) throw FrameIsIndexed();
      return false;
    }
    const auto ids = semantics_.results_of(statement);
    for (std::uint32_t i = 0; i < count; ++i) {
      Value& slot = state_[first + i];
      if (i < ids.size()) write(ids[i], narrow(slot, lanes), lanes, {});
      if (operation.discards) write(slot, values_.constant({Input::Kind::kUnknown, 0}), lanes);
      if (operation.writes != 0 && !operation.discards)
        write(slot, arguments_[address.data + i], lanes);
    }
    return true;
  }

  Event event_for(Index index, analysis::Claim claim) const {
    return {0, index, edge_, size_of(trace_.effects) - path_.effects.first, claim, path_.issued};
  }

  // No kernel writes its own arguments.
  bool reads_arguments(const Operation& operation) const {
    const auto is_pointer = [&](Value value) {
      const Term& term = values_[value];
      return term.constant == Input::Kind::kRegister &&
             semantics_.constant_pointers.contains(term.number);
    };
    return operation.takes_pointer && operation.kind == Operation::Kind::kLoad &&
           is_pointer(arguments_[0]) && is_pointer(arguments_[1]);
  }

  void act(Index index, const ir::Statement& statement, Lanes lanes) {
    const Operation& operation = *statement.operation;
    const bool is_opaque = operation.kind == Operation::Kind::kOpaque;
    Event event =
        event_for(index, ordering_.claim_of(subject_.function.instructions[index], operation));
    if (reads_arguments(operation)) event.claim = {};
    if (is_opaque) arguments_.insert(arguments_.end(), state_, state_ + layout_.first_slot);
    std::vector<Event>& events = (operation.is_effect() ? trace_.effects : trace_.loads)[side_];
    event.term = add_operation(index, operation, lanes, events.size());
    events.push_back(event);
    write_results(statement, lanes, [&] { return event.term; });
    for (Location i = 0; is_opaque && i < layout_.first_slot; ++i)
      write(trace_.registers[i], part_of(event.term, operation.results.size() + 1 + i), lanes, {});
    if (is_opaque || operation.converges) together_ = event.term;
    if (!operation.converges || trace_.warp_registers.empty()) return;
    ++meetings_;
    end_stretch();
    begin_stretch(index);
  }

  // The new function's waits are all on offer for those of the old one that matter.
  void wait(Index index) {
    const ir::Waits& waits = subject_.function.instructions[index].waits;
    for (unsigned rest = side_ == kOld ? ordering_.awaited_at(index)
                                       : ordering_.awaited() & waits.counters();
         rest != 0; rest &= rest - 1) {
      Event event = event_for(
          index, side_ == kOld ? ordering_.claim_of_wait(index, rest & -rest) : analysis::Claim());
      event.counter = std::countr_zero(rest);
      event.limit = waits.limit(event.counter);
      trace_.effects[side_].push_back(event);
    }
  }

  void note_read(Input input) {
    const Location place = input.is_register() ? layout_.warp_places[input.value()] : kNoLocation;
    if (place == kNoLocation) return;
    Stretch& stretch = trace_.stretches[side_].back();
    if (!stretch.written.contains(place)) stretch.exposed.insert(place);
  }

  // A guarded write may leave the old value for whoever reads next.
  void note_guard(const ir::Statement& statement) {
    if (statement.guard[0] == Input() || trace_.warp_registers.empty()) return;
    note_read(statement.guard[0]);
    for (const ir::Register id : semantics_.results_of(statement)) note_read(Input::of(id));
  }

  void begin_stretch(Index start) {
    if (trace_.warp_registers.empty()) return;
    trace_.stretches[side_].push_back(
        {.start = start,
         .edge = edge_,
         .first_run = run_,
         .values = static_cast<std::uint32_t>(trace_.warp_values.size())});
    end_stretch();
  }
  void end_stretch() {
    if (trace_.warp_registers.empty()) return;
    trace_.stretches[side_].back().last_run = run_;
    const std::size_t count = trace_.warp_registers.size();
    trace_.warp_values.resize(trace_.warp_values.size() + count);
    std::ranges::transform(trace_.warp_registers, trace_.warp_values.end() - count,
                           [&](ir::Register id) { return location_of(id); });
  }

  const Subject& subject_;
  const ir::Semantics& semantics_;
  const Side side_;
  const analysis::Ordering& ordering_;
  const Layout& layout_;
  Trace& trace_;
  Values& values_;
  const std::uint32_t stack_top_;  // above the frame's start
  std::vector<bool> is_named_;     // as a meeting place, by instruction
  std::array<std::pair<Input, Value>, 256> constants_{};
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

/// Takes the states through the graph: into joins and loops, into routines and back.
class Tracer {
 public:
  Tracer(const Subjects& subjects, const PairedGraph& graph, const analysis::Ordering& ordering,
         Slots slots, Budget& budget, Trace& trace)
      : subjects_(subjects),
        graph_(graph),
        budget_(budget),
        trace_(trace),
        values_(trace.values),
        layout_(subjects, slots, trace),
        steppers_{Stepper(subjects, kOld, ordering, layout_, trace),
                  Stepper(subjects, kNew, ordering, layout_, trace)},
        summaries_(graph.routines.size()),
        arrivals_(graph.edges.size()),
        changed_(graph.nodes.size()) {}

  void run() {
    for (std::uint32_t routine = 0; routine < graph_.routines.size(); ++routine) visit(routine);
    for (const Summary& summary : summaries_) complete(summary);
    values_.drop_idle_phis();
    for (const Side side : kSides) find_everyone(side);
  }

 private:
  using States = Both<State>;
  using Changes = std::vector<std::uint8_t>;  // for each location, whether a loop may change it

  struct Summary {
    enum class Stage : std::uint8_t { kUnseen, kOpen, kDone };

    Stage stage = Stage::kUnseen;
    States entry;
    std::vector<States> calls;
    std::vector<States> returns;
    /// For each location, the one whose value at the entry it always returns with.
    Both<std::vector<Location>> sources;
    Both<std::vector<std::pair<Value, Location>>> results;  // those that are yet to get arguments
  };

  State start_of_function(Side side) {
    const Subject& subject = subjects_[side];
    State state(layout_.size);
    for (Location i = 0; i < layout_.size; ++i) {
      const bool is_register = i < layout_.first_slot;
      const ir::Register id = is_register ? trace_.registers[i] : 0;
      state[i] = is_register && subject.semantics.arguments.contains(id)
                     ? values_.constant(Input::of(id))
                     : values_.add({.kind = Term::Kind::kUndefined, .side = side, .number = i});
      if (is_register && subject.semantics.per_warp.contains(id)) values_.set_per_warp(state[i]);
    }
    return state;
  }

  Value add_phi(Side side, NodeIndex node, std::span<const Value> arguments = {},
                Index routine = kNowhere) {
    return values_.add({.kind = Term::Kind::kPhi,
                        .side = side,
                        .birth = birth_at(node),
                        .number = node,
                        .index = routine},
                       arguments);
  }

  // A caller that is not in sight passes the same in each register to both.
  States enter(std::uint32_t index) {
    const Routine& routine = graph_.routines[index];
    if (index == 0) return {start_of_function(kOld), start_of_function(kNew)};
    Summary& summary = summaries_[index];
    for (const Side side : kSides) {
      for (Location i = 0; i < layout_.size; ++i)
        summary.entry[side].push_back(add_phi(side, routine.entry, {}, routine.start[side]));
    }
    if (routine.has_unknown_callers) {
      State passed;
      for (Location i = 0; i < layout_.size; ++i)
        passed.push_back(
            values_.add({.kind = Term::Kind::kPlace, .birth = birth_at(routine.entry)}));
      summary.calls.push_back({passed, passed});
    }
    return summary.entry;
  }

  // Callees come first, so that a call changes only what its callee does.
  void visit(std::uint32_t index) {
    constexpr unsigned kDeepestCall = 1000;
    const Routine& routine = graph_.routines[index];
    if (summaries_[index].stage != Summary::Stage::kUnseen || depth_ == kDeepestCall) return;
    summaries_[index].stage = Summary::Stage::kOpen;
    ++depth_;
    for (NodeIndex node = routine.entry; node < routine.end; ++node) {
      if (graph_.nodes[node].callee != kNowhere) visit(graph_.nodes[node].callee);
    }
    --depth_;

    find_changes_in_loops(routine);
    for (NodeIndex node = routine.entry; node < routine.end; ++node)
      leave(node, node == routine.entry ? enter(index) : arrive(node));
    for (const auto& [header, side, location, phi] : std::exchange(loop_phis_, {}))
      values_.set_arguments(phi, gather(graph_.nodes[header], side, location));
    if (index != 0) summarise(summaries_[index]);
  }

  void summarise(Summary& summary) {
    for (const Side side : kSides) {
      for (Location i = 0; i < layout_.size; ++i) {
        const Value value =
            summary.returns.empty() ? summary.entry[side][i] : summary.returns[0][side][i];
        const Value source = value - summary.entry[side][0];
        const bool is_passed = source < layout_.size &&
                               std::ranges::all_of(summary.returns, [&](const States& states) {
                                 return states[side][i] == value;
                               });
        summary.sources[side].push_back(is_passed ? source : kNoLocation);
      }
    }
    summary.stage = Summary::Stage::kDone;
  }

  void complete(const Summary& summary) {
    const auto column = [&](const std::vector<States>& rows, Side side, Location location) {
      budget_.spend(rows.size() / kLocationsPerUnit, 0);
      gathered_.clear();
      for (const States& states : rows) gathered_.push_back(states[side][location]);
      return std::span<const Value>(gathered_);
    };
    for (const Side side : kSides) {
      for (Location i = 0; i < summary.entry[side].size(); ++i)
        values_.set_arguments(summary.entry[side][i], column(summary.calls, side, i));
      for (const auto& [value, location] : summary.results[side])
        values_.set_arguments(value, column(summary.returns, side, location));
    }
  }

  void call(NodeIndex node, States& states) {
    Summary& callee = summaries_[graph_.nodes[node].callee];
    const States& before = callee.calls.emplace_back(states);
    for (const Side side : kSides) {
      for (Location i = 0; i < layout_.size; ++i) {
        const Location source = source_of(callee, side, i);
        if (source != kNoLocation) {
          states[side][i] = before[side][source];
          continue;
        }
        states[side][i] = values_.add(
            {.kind = Term::Kind::kReturned, .side = side, .birth = birth_at(node), .number = node});
        callee.results[side].emplace_back(states[side][i], i);
      }
    }
  }

  static Location source_of(const Summary& callee, Side side, Location location) {
    return callee.stage == Summary::Stage::kDone ? callee.sources[side][location] : kNoLocation;
  }

  void note_changes(const Edge& edge, Side side, Changes& changed) const {
    const ir::Semantics& semantics = subjects_[side].semantics;
    for (const auto [first, end] : graph_.runs_of(edge, side)) {
      if (first == end) continue;
      const auto last = semantics.results_of(semantics.statements[end - 1]);
      for (const ir::Register id :
           std::span(semantics.results.data() + semantics.statements[first].first_result,
                     last.data() + last.size()))
        changed[layout_.locations[id]] = 1;
    }
    const std::uint32_t callee = graph_.nodes[edge.from].callee;
    for (Location i = 0; callee != kNowhere && i < layout_.size; ++i)
      changed[i] |= source_of(summaries_[callee], side, i) != i ? 1 : 0;

    for (const auto [first, end] : graph_.runs_of(edge, side)) {
      for (const ir::Statement& statement :
           std::span(semantics.statements).subspan(first, end - first)) {
        const Operation& operation = *statement.operation;
        if (operation.kind == Operation::Kind::kOpaque) std::ranges::fill(changed, 1);
        if (operation.writes == ir::resources::kLocal)
          std::fill(changed.begin() + layout_.first_slot, changed.end(), 1);
      }
    }
  }

  void find_changes_in_loops(const Routine& routine) {
    for (NodeIndex index = routine.entry; index < routine.end; ++index) {
      const Node& node = graph_.nodes[index];
      if (node.is_header) changed_[index].fill(Changes(layout_.size, node.is_irreducible ? 1 : 0));
    }
    for (NodeIndex index = routine.end; index-- > routine.entry;) {
      const Node& node = graph_.nodes[index];
      for (const Side side : kSides) {
        for (EdgeIndex out = node.first_out; out < node.end_out && node.loop != kNowhere; ++out) {
          const NodeIndex loop = graph_.loop_of(graph_.edges[out]);
          if (loop != kNowhere) note_changes(graph_.edges[out], side, changed_[loop][side]);
        }
        if (node.outer_loop == kNowhere) continue;
        Changes& outer = changed_[node.outer_loop][side];
        std::ranges::transform(outer, changed_[index][side], outer.begin(), std::bit_or());
      }
    }
  }

  std::span<const Value> gather(const Node& node, Side side, Location location) {
    gathered_.clear();
    for (const EdgeIndex in : node.in) gathered_.push_back(arrivals_[in][side][location]);
    return gathered_;
  }

  States arrive(NodeIndex index) {
    const Node& node = graph_.nodes[index];
    if (node.in.size() == 1) return std::move(arrivals_[node.in[0]]);
    const auto leads_on = [&](EdgeIndex in) { return !graph_.edges[in].leads_back(); };
    States states = copy_of(arrivals_[*std::ranges::find_if(node.in, leads_on)]);
    for (const Side side : kSides) {
      differences_.assign(layout_.size, 0);
      for (const EdgeIndex in : node.in) {
        const State& other = arrivals_[in][side];
        for (std::size_t i = 0; i < other.size(); ++i)
          differences_[i] |= other[i] ^ states[side][i];
      }
      for (std::size_t i = 0; i < changed_[index][side].size(); ++i)
        differences_[i] |= changed_[index][side][i];
      for (Location i = 0; i < layout_.size; ++i) {
        if (differences_[i] == 0) continue;
        states[side][i] =
            node.is_header ? add_phi(side, index) : add_phi(side, index, gather(node, side, i));
        if (node.is_header) loop_phis_.push_back({index, side, i, states[side][i]});
      }
    }
    for (const EdgeIndex in : node.in) {
      if (!node.is_header) spare_.push_back(std::move(arrivals_[in]));
    }
    return states;
  }

  States copy_of(const States& states) {
    if (spare_.empty()) return states;
    States copy = std::move(spare_.back());
    spare_.pop_back();
    copy = states;
    return copy;
  }

  void leave(NodeIndex index, States states) {
    const Node& node = graph_.nodes[index];
    if (node.kind == Node::Kind::kCall) call(index, states);
    if (node.kind == Node::Kind::kReturn) note_return(node, states);
    for (const Side side : kSides) {
      if (node.kind == Node::Kind::kBranch)
        trace_.conditions[index][side] =
            steppers_[side].condition(node.at[side], index, states[side]);
    }
    if (node.first_out == node.end_out) return;
    for (EdgeIndex out = node.first_out; out + 1 < node.end_out; ++out)
      follow(out, copy_of(states));
    follow(node.end_out - 1, std::move(states));
  }

  void follow(EdgeIndex out, States states) {
    const Edge& edge = graph_.edges[out];
    budget_.spend(layout_.size / kLocationsPerUnit, 0);
    const Value together =
        values_.add({.kind = Term::Kind::kPlace, .birth = birth_behind(edge.from), .number = out});
    for (const Side side : kSides) steppers_[side].run(graph_, out, together, states[side]);
    (graph_.nodes[edge.to].kind != Node::Kind::kEnd ? arrivals_[out] : spare_.emplace_back()) =
        std::move(states);
  }

  void note_return(const Node& node, const States& states) {
    if (node.routine != 0) summaries_[node.routine].returns.push_back(states);
    if (node.routine != 0 && !graph_.routines[node.routine].has_unknown_callers) return;
    for (Location i = 0; i < layout_.first_slot; ++i)
      trace_.outputs.push_back(
          {node.at[kNew], trace_.registers[i], {states[kOld][i], states[kNew][i]}});
  }

  void find_everyone(Side side) {
    const auto& [low, high] = subjects_[side].semantics.launched;
    if (low == Input()) return;
    const Lanes launched{values_.constant(low), values_.constant(high)};
    const auto stays_within = [&](Lanes guard) {
      return trace_.masks.is_within({values_.resolve(guard.first), values_.resolve(guard.second)},
                                    launched, true);
    };
    if (std::ranges::all_of(steppers_[side].guards, stays_within)) trace_.everyone[side] = launched;
  }

  struct LoopPhi {
    NodeIndex header;
    Side side;
    Location location;
    Value phi;
  };

  // So many are copied in the time that an instruction takes.
  static constexpr std::size_t kLocationsPerUnit = 64;

  const Subjects& subjects_;
  const PairedGraph& graph_;
  Budget& budget_;
  Trace& trace_;
  Values& values_;
  const Layout layout_;
  Both<Stepper> steppers_;
  std::vector<Summary> summaries_;
  std::vector<States> arrivals_;  // by edge, until its node has used it
  std::vector<States> spare_;
  std::vector<Both<Changes>> changed_;  // by a loop's header
  std::vector<LoopPhi> loop_phis_;
  std::vector<Value> gathered_;
  std::vector<Value> differences_;
  unsigned depth_ = 0;
};

}  // namespace

Trace::Trace(const Subjects& subjects, const PairedGraph& graph, const analysis::Ordering& ordering,
             Slots slots, Budget& budget)
    : values(2 * (subjects[kOld].function.instructions.size() +
                  subjects[kNew].function.instructions.size())),
      conditions(graph.nodes.size()) {
  paths.fill(std::vector<Path>(graph.edges.size()));
  Tracer(subjects, graph, ordering, slots, budget, *this).run();
}

}  // namespace unkern::proof
