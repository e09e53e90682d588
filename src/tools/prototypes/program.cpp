#include "tools/prototypes/program.h"

#include "tools/prototypes/mangled.h"
#include "tools/prototypes/standard.h"
#include "tools/prototypes/tracer.h"

namespace unkern::prototypes {
namespace {

// Compiled code takes about one step for each byte.
constexpr std::uint64_t kStepsPerCodeByte = 32;
constexpr std::uint64_t kStepsForAnyLibrary = 1'000'000;

// A round carries evidence all the way up, and across one more call that closes a cycle.
constexpr int kMostRounds = 32;
// A pointer that a recursion advances would reach further on each round.
constexpr int kRoundsWithExtents = 2;

Use::Distance one_further(Use::Distance distance) {
  return distance >= Use::kNoEvidence - 1 ? distance : distance + 1;
}

// Whether a call may have run out of registers. Vectors that nothing has set are too weak a sign.
bool may_overflow(const Function& callee, const Call& call) {
  return fills_a_kind(call.possible & callee.possible & (kIntegerRegisters | call.certain));
}

// How a callee uses an input at one call.
Use use_at(const Function& callee, const Call& call, unsigned input) {
  Use use = input < callee.uses.size() ? callee.uses[input] : Use();
  const bool is_open = callee.is_variadic || callee.forwards_stack;
  if (input >= kFirstSlot) {
    if (input >= callee.uses.size() && is_open) {
      use.is_read = input < kFirstSlot + call.pushed_slots;
      use.is_possible = !call.is_tail && may_overflow(callee, call);
    }
    return use;
  }
  const Inputs bit = input_bit(input);
  if (callee.is_variadic && !use.is_read) use.is_possible = true;
  if (use.is_possible && (call.certain & bit) != 0) use.is_read = true;
  if ((call.possible & callee.possible & bit) == 0) use.is_possible = false;
  return use;
}

// The caller's own input has gone to the callee.
void inherit_use(Use& ours, const Use& theirs, const Value& value, bool follows_extents) {
  ours.is_read |= theirs.is_read;
  ours.is_possible |= theirs.is_possible;
  ours.pointer = std::min(ours.pointer, one_further(theirs.pointer));
  ours.is_indexed |= theirs.is_indexed || (theirs.extent != 0 && value.has(Value::kIndexed));
  if (theirs.extent != 0 && follows_extents)
    raise_extent(ours.extent,
                 static_cast<std::int32_t>(value.number) + std::int64_t{theirs.extent});
  if (!value.is_copy()) return;
  ours.is_float |= theirs.is_float;
  ours.is_signed |= theirs.is_signed;
  ours.width = std::max(ours.width, theirs.width);
  ours.tested = std::max(ours.tested, theirs.tested);
  ours.integer = std::min(ours.integer, one_further(theirs.integer));
}

}  // namespace

Program::Program(const SharedObject& library)
    : library_(library),
      steps_left_(kStepsForAnyLibrary + kStepsPerCodeByte * library.code_size()) {}

bool Program::spend(std::uint64_t steps) {
  steps_left_ -= std::min(steps, steps_left_);
  return steps_left_ != 0;
}

FunctionId Program::add_opaque() {
  functions_.push_back({{.status = Function::Status::kOpaque}});
  functions_.back().assume_anything();
  return functions_.size() - 1;
}

FunctionId Program::defined_at(Address address) {
  const auto [found, is_new] = by_entry_.try_emplace(address, functions_.size());
  if (is_new) functions_.push_back({{.entry = address}});
  return found->second;
}

Program::Callee Program::at(Address address) {
  const auto [found, is_new] = by_target_.try_emplace(address);
  if (is_new) {
    const auto slot = slot_of_stub(library_, address);
    found->second = slot ? through(*slot) : Callee{defined_at(address), true};
  }
  return found->second;
}

Program::Callee Program::through(Address slot) {
  const auto [found, is_new] = by_slot_.try_emplace(slot);
  if (is_new) {
    const SharedObject::Symbol* symbol = library_.bound_at(slot);
    Summary standard{.status = Function::Status::kStandard};
    if (symbol != nullptr && describe_standard(symbol->name, standard)) {
      found->second = functions_.size();
      functions_.push_back({std::move(standard)});
    } else if (symbol != nullptr && symbol->address != 0 &&
               symbol->kind == SharedObject::Symbol::Kind::kFunction) {
      found->second = defined_at(symbol->address);
    } else {
      found->second = add_opaque();
      if (symbol != nullptr) functions_.back().import_name = symbol->name;
    }
  }
  return {found->second, false};
}

FunctionId Program::trace(const SharedObject::Symbol& symbol) {
  FunctionId id = defined_at(symbol.address);
  trace_from(id);
  if (symbol.kind != SharedObject::Symbol::Kind::kResolver) return id;

  // Any of the functions that it chooses between will do.
  const Value chosen = functions_[id].results[0].value;
  if (chosen.kind != Value::Kind::kAddress) return add_opaque();
  trace_from(id = defined_at(chosen.number));
  return id;
}

// Chains of calls may be as long as the library, so the stack of them is not the machine's.
void Program::trace_from(FunctionId root) {
  std::deque<Tracer> stack;
  if (functions_[root].status == Function::Status::kWaiting) stack.emplace_back(*this, root);
  while (!stack.empty()) {
    if (const auto callee = stack.back().run()) {
      stack.emplace_back(*this, *callee);
    } else {
      order_.push_back(stack.back().id());
      stack.pop_back();
    }
  }
}

// What one caller sets up, the callee takes; what one leaves undefined, it does not.
void Program::learn_from_caller(const Call& call) {
  Function& callee = functions_[call.callee];

  if (call.is_variadic || callee.is_variadic || callee.status == Function::Status::kStandard)
    return;
  callee.possible &= call.possible;
  for_each_input(call.certain, [&](unsigned input) { callee.uses[input].is_read = true; });
  for (unsigned i = 0; i < call.pushed_slots; ++i) callee.use(kFirstSlot + i).is_read = true;
}

bool Program::learn_from_callee(Function& caller, const Call& call, bool follows_extents) {
  const Function& callee = functions_[call.callee];
  bool changed = false;
  if (call.is_tail && !caller.is_variadic) {
    const bool forwards = (callee.forwards_stack || callee.is_variadic) && !call.restates_stack &&
                          may_overflow(callee, call);
    changed = callee.slots() > caller.slots() || (forwards && !caller.forwards_stack) ||
              (callee.has_open_stack && !caller.has_open_stack);
    caller.use(callee.uses.size() - 1);
    caller.forwards_stack |= forwards;
    caller.ends_unseen |= callee.ends_unseen;
    caller.has_open_stack |= callee.has_open_stack;
    caller.addresses_scalars |= callee.addresses_scalars;
    caller.has_stack_aggregate |= callee.has_stack_aggregate;
    for (const auto& [input, extent] : callee.addressed)
      raise_extent(caller.addressed[input], extent);
  }
  for (const Handover& handover : call.handovers) {
    const unsigned input = handover.input;
    const Value& value = handover.value;
    const Use theirs = use_at(callee, call, input);
    if (!theirs.is_read && !theirs.is_possible) continue;
    for_each_input(value.origins, [&](unsigned origin) {
      if (origin >= caller.uses.size()) return;
      Use& ours = caller.uses[origin];
      const Use before = ours;
      inherit_use(ours, theirs, value, follows_extents);
      changed |= ours != before;
    });
    if (const auto name = callee.names.find(input);
        name != callee.names.end() && call.is_tail && value.source != Value::kNoSource) {
      caller.names.emplace(value.source, name->second);
    }
    if (value.kind == Value::Kind::kFrame && !caller.is_variadic) {
      const unsigned slot = kFirstSlot + (value.offset() - kArgumentsOffset) / kSlotSize;
      raise_extent(caller.addressed[slot], value.offset() % kSlotSize + theirs.extent);
      const std::size_t end = slot + align_up(caller.addressed[slot], kSlotSize) / kSlotSize;
      if (end > caller.uses.size() && follows_extents) {
        caller.uses.resize(std::min<std::size_t>(end, kFirstSlot + kMostSlots));
        changed = true;
      }
      caller.has_open_stack |= end >= caller.uses.size() && theirs.is_indexed;
    }
  }
  return changed;
}

void Program::settle() {
  for (const FunctionId id : order_) {
    for (const Call& call : functions_[id].calls) learn_from_caller(call);
  }
  for (Function& function : functions_) add_mangled_evidence(function.import_name, function);
  bool changed = true;
  for (int round = 0; changed && round < kMostRounds; ++round) {
    changed = false;
    for (const FunctionId id : order_) {
      for (const Call& call : functions_[id].calls)
        changed |= learn_from_callee(functions_[id], call, round < kRoundsWithExtents);
    }
  }
  for (const FunctionId id : order_) functions_[id].judge_convention();
}

}  // namespace unkern::prototypes
