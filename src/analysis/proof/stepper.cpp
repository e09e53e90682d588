#include "analysis/proof/stepper.h"

namespace unkern::proof {
namespace {

using ir::Input;

// Three words in any order. No operation of a target has its name.
const Operation kPlainSum = [] {
  constexpr std::uint32_t kName = ~0U;
  Operation operation{.name = kName, .results = {{}}, .family = kName, .sum = {.addends = 0b111}};
  for (std::vector<std::uint8_t> order = {0, 1, 2}; std::ranges::next_permutation(order).found;)
    operation.add_variant(kName, order);
  return operation;
}();

}  // namespace

Stepper::Stepper(const Subjects& subjects, Side side, const analysis::Ordering& ordering,
                 const Layout& layout, Trace& trace)
    : subject_(subjects[side]),
      semantics_(subject_.semantics),
      side_(side),
      ordering_(ordering),
      layout_(layout),
      trace_(trace),
      values_(trace.values),
      stack_top_(subjects[layout.slots == Slots::kNone ? kOld : side].frame_size),
      zero_(values_.constant(Input::number(0), side)),
      is_named_(subject_.function.instructions.size()) {
  for (const Input input : semantics_.inputs) {
    if (input.kind() == Input::Kind::kMeetingPlace) is_named_[input.value()] = true;
  }
}

void Stepper::run(const PairedGraph& graph, EdgeIndex index, Value together, State& state) {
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

Value Stepper::condition(Index index, NodeIndex node, State& state) {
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

Value Stepper::value_of(Input input) {
  if (input.is_register()) return location_of(input.value());
  if (input == semantics_.stack_top && subject_.function.is_entry) return values_.frame(stack_top_);
  if (input.kind() == Input::Kind::kUnknown) return values_.constant(input);
  // Few constants make up most uses.
  auto& [known, value] = constants_[input.value() * 0x9e3779b1 >> 24];
  if (std::exchange(known, input) != input) value = values_.constant(input, side_);
  return value;
}

Lanes Stepper::guard_of(const ir::Statement& statement) {
  if (statement.guard[0] == Input()) return {};
  const Lanes lanes{value_of(statement.guard[0]),
                    statement.guard[1] != Input() ? value_of(statement.guard[1]) : 0};
  if (guards.empty() || guards.back() != lanes) guards.push_back(lanes);
  return lanes;
}

Value Stepper::narrow(Value value, Lanes lanes) {
  return lanes.is_all() || values_[value].kind != Term::Kind::kSelect
             ? value
             : trace_.masks.narrow(value, lanes, false);
}

void Stepper::fetch_inputs(const ir::Statement& statement, Lanes lanes) {
  arguments_.clear();
  for (const Input input : semantics_.inputs_of(statement)) {
    arguments_.push_back(narrow(value_of(input), lanes));
    note_read(input);
  }
}

void Stepper::step(Index index, bool is_taken) {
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

void Stepper::compute(Index index, const ir::Statement& statement, Lanes lanes) {
  const Operation& own = *statement.operation;
  const bool is_single = own.results.size() == 1;
  const Operation& operation = is_single && make_plain_sum(own.sum) ? kPlainSum : own;
  if (const Value simple = is_single ? simplify(operation) : 0; simple != 0)
    return write(semantics_.results_of(statement)[0], simple, lanes, own.results[0]);
  write_results(statement, lanes, [&] { return add_operation(index, operation, lanes, kNowhere); });
}

// Compilers choose among several instructions that add. Each addend keeps its place.
bool Stepper::make_plain_sum(const Operation::Sum& sum) {
  constexpr std::size_t kAddends = 3;
  if (!sum.is_known() || arguments_.size() > kAddends) return false;
  const auto is_one = [&](std::uint8_t input) {
    return input != sum.kAbsent && values_[arguments_[input]].is_number() &&
           values_[arguments_[input]].number == 1;
  };
  const bool is_scaled = sum.scaled != sum.kAbsent;
  if (std::popcount(sum.addends) + (is_scaled ? 2U : 0U) != arguments_.size() ||
      (is_scaled && (sum.shifts || !is_one(sum.factor))))
    return false;
  if (is_scaled) arguments_[sum.factor] = zero_;
  arguments_.resize(kAddends, zero_);
  return true;
}

Value Stepper::add_operation(Index index, const Operation& operation, Lanes lanes,
                             std::uint32_t event) {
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
void Stepper::write_results(const ir::Statement& statement, Lanes lanes, const Make& make) {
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

Value Stepper::part_of(Value whole, std::uint32_t number) {
  return values_.add({.kind = Term::Kind::kPart, .side = side_, .number = number}, {&whole, 1});
}

void Stepper::write(ir::Register id, Value value, Lanes lanes, const Operation::Result& result) {
  if (const Location place = layout_.warp_places[id]; place != kNoLocation)
    trace_.stretches[side_].back().written.insert(place);
  location_of(id) = merge(value, location_of(id), result.is_guarded ? lanes : Lanes());
}

// Two writes under opposite guards give the same term in either order.
Value Stepper::merge(Value value, Value old, Lanes lanes) {
  if (lanes.is_all()) return value;
  while (values_[old].kind == Term::Kind::kSelect &&
         trace_.masks.is_within(values_[old].lanes, lanes, false))
    old = values_.arguments_of(old)[1];
  if (narrow(old, lanes) == value) return old;
  if (values_[old].kind != Term::Kind::kSelect || !are_opposite(values_, values_[old].lanes, lanes))
    return select(lanes, value, old);
  const Value other = values_.arguments_of(old)[0];
  return values_[lanes.second].number == ir::kIfFalse.value()
             ? select(values_[old].lanes, other, value)
             : select(lanes, value, other);
}

Value Stepper::select(Lanes lanes, Value inside, Value outside) {
  return values_.add({.kind = Term::Kind::kSelect, .side = side_, .lanes = lanes},
                     std::array{inside, outside});
}

bool Stepper::is_zero(Value value) const {
  return values_[value].is_number() && values_[value].number == 0;
}

// Sums that are copies or lead into the frame, and scalars that were kept in a lane.
Value Stepper::simplify(const Operation& operation) {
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
  if (values_[base].kind == Term::Kind::kFrame) return values_.frame(values_[base].number + offset);
  return offset == 0 ? base : 0;
}

Value Stepper::lane_of(Value vector, Value lane) const {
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
std::optional<std::uint32_t> Stepper::frame_offset(const ir::Statement& statement) const {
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

// The first of the slots that an access covers, if it lies wholly in them.
std::optional<Location> Stepper::first_slot_of(const ir::Statement& statement) const {
  const Operation& operation = *statement.operation;
  const Operation::Address& address = operation.address;
  if ((operation.reads | operation.writes) != ir::resources::kLocal || !address.is_unscaled ||
      address.size == 0)
    return {};
  const std::optional<std::uint64_t> offset = frame_offset(statement);
  if (!offset || *offset < layout_.frame_start || *offset + address.size > subject_.frame_size)
    return {};
  const std::uint64_t first = layout_.first_slot + (*offset - layout_.frame_start) / kWord;
  if (first + address.size / kWord > layout_.size) return {};
  return first;
}

bool Stepper::access_slots(const ir::Statement& statement, Lanes lanes) {
  const Operation& operation = *statement.operation;
  const bool is_fence =
      operation.writes == ir::resources::kEverything && operation.kind != Operation::Kind::kOpaque;
  if (((operation.reads | operation.writes) & ir::resources::kLocal) == 0 || is_fence) return false;
  const auto first = first_slot_of(statement);
  if (!first && layout_.slots == Slots::kAll) throw FrameIsIndexed();
  if (!first) return false;
  const auto ids = semantics_.results_of(statement);
  for (std::uint32_t i = 0; i < operation.address.size / kWord; ++i) {
    Value& slot = state_[*first + i];
    if (i < ids.size()) write(ids[i], narrow(slot, lanes), lanes, {});
    if (operation.writes == 0) continue;
    slot = merge(operation.discards ? values_.constant({Input::Kind::kUnknown, 0})
                                    : arguments_[operation.address.data + i],
                 slot, lanes);
  }
  return true;
}

Event Stepper::event_for(Index index, analysis::Claim claim) const {
  return {0, index, edge_, size_of(trace_.effects) - path_.effects.first, claim, path_.issued};
}

// No kernel writes its own arguments.
bool Stepper::reads_arguments(const Operation& operation) const {
  const auto is_pointer = [&](Value value) {
    const Term& term = values_[value];
    return term.constant == Input::Kind::kRegister &&
           semantics_.constant_pointers.contains(term.number);
  };
  return operation.takes_pointer && operation.kind == Operation::Kind::kLoad &&
         is_pointer(arguments_[0]) && is_pointer(arguments_[1]);
}

void Stepper::act(Index index, const ir::Statement& statement, Lanes lanes) {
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
void Stepper::wait(Index index) {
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

void Stepper::note_read(Input input) {
  const Location place = input.is_register() ? layout_.warp_places[input.value()] : kNoLocation;
  if (place == kNoLocation) return;
  Stretch& stretch = trace_.stretches[side_].back();
  if (!stretch.written.contains(place)) stretch.exposed.insert(place);
}

// A guarded write may leave the old value for whoever reads next.
void Stepper::note_guard(const ir::Statement& statement) {
  if (statement.guard[0] == Input() || trace_.warp_registers.empty()) return;
  note_read(statement.guard[0]);
  for (const ir::Register id : semantics_.results_of(statement)) note_read(Input::of(id));
}

void Stepper::begin_stretch(Index start) {
  if (trace_.warp_registers.empty()) return;
  trace_.stretches[side_].push_back(
      {.start = start,
       .edge = edge_,
       .first_run = run_,
       .values = static_cast<std::uint32_t>(trace_.warp_values.size())});
  end_stretch();
}

void Stepper::end_stretch() {
  if (trace_.warp_registers.empty()) return;
  trace_.stretches[side_].back().last_run = run_;
  const std::size_t count = trace_.warp_registers.size();
  trace_.warp_values.resize(trace_.warp_values.size() + count);
  std::ranges::transform(trace_.warp_registers, trace_.warp_values.end() - count,
                         [&](ir::Register id) { return location_of(id); });
}

}  // namespace unkern::proof
