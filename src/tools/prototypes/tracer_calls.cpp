#include "tools/prototypes/landing_pads.h"
#include "tools/prototypes/tracer.h"

namespace unkern::prototypes {
namespace {

// Inputs further up the stack than these are counted, but not followed.
constexpr unsigned kFollowedSlots = 64 - kFirstSlot;

bool concerns_inputs(const Value& value) {
  return value.origins != 0 ||
         (value.kind == Value::Kind::kFrame && value.offset() >= kArgumentsOffset &&
          value.offset() < std::int64_t{kMostSlots} * kSlotSize);
}

// One call, as it is reached along another path.
void join_call(Call& call, const Call& other) {
  call.certain |= other.certain;
  call.possible &= other.possible;
  call.restates_stack |= other.restates_stack;
  call.pushed_slots = std::max(call.pushed_slots, other.pushed_slots);
  for (const Handover& handover : other.handovers) {
    const auto same = std::ranges::find_if(call.handovers, [&](const Handover& known) {
      return known.input == handover.input && known.value.kind == handover.value.kind;
    });
    if (same == call.handovers.end()) {
      call.handovers.push_back(handover);
    } else {
      same->value.join(handover.value);
    }
  }
}

// What a caller passes shows the type of a parameter that the callee only stores.
void note_passed(Use& use, const Value& value) {
  if (value.origins != 0) return;
  if (value.kind == Value::Kind::kFrame || value.kind == Value::Kind::kAddress) {
    use.pointer = std::min(use.pointer, Use::kLikely);
  } else if (value.has(Value::kInteger) && !value.has(Value::kPointer | Value::kUndefined)) {
    use.integer = std::min(use.integer, Use::kLikely);
  }
}

}  // namespace

Program::Callee Tracer::callee_of(const Value& target) {
  if (target.kind == Value::Kind::kGlobal) return program_.through(target.number);
  std::optional<FunctionId>& opaque = sites_[step_->address].opaque;
  if (!opaque) opaque = program_.add_opaque();
  return {*opaque, false};
}

Value Tracer::argument(unsigned input, bool is_tail) const {
  if (input < kFirstSlot) return state_.registers[kInputRegisters[input]];
  const std::int64_t first = state_.stack() + (is_tail ? kArgumentsOffset : 0);
  return state_.frame.load(first + (input - kFirstSlot) * kSlotSize);
}

Call Tracer::describe_call(const Function& callee, bool is_local, const Operand& target,
                           bool is_tail) {
  Call call{.is_tail = is_tail, .pushed_slots = std::min(just_pushed_, kMostSlots)};
  const Registers lost = is_local && !is_tail ? callee.clobbered : kCallerSaved;
  Inputs empty = 0;
  for (unsigned i = 0; i < kFirstSlot; ++i) {
    const Register r = kInputRegisters[i];
    if (state_.registers[r].has(Value::kUndefined) || target.is(r)) empty |= input_bit(i);
    if ((just_set_ & lost & 1U << r) != 0) call.certain |= input_bit(i);
  }
  // A variadic callee is told in al how many vector registers it gets.
  const Value& count = state_.registers[kRax];
  call.is_variadic = (just_set_ & lost & 1U << kRax) != 0 && count.kind == Value::Kind::kConstant &&
                     count.number <= kVectorInputs;
  if (call.is_variadic) {
    call.certain |= first_registers(0, count.number);
    empty |= input_bit(kFirstVector + count.number);
  }
  if (callee.microsoft < Summary::Microsoft::kLikely) {
    call.possible = before_any(empty);
    call.certain = with_earlier(call.certain & call.possible);
  } else if (callee.microsoft == Summary::Microsoft::kSure) {
    call.certain &= microsoft::kInputs;
  }

  if (is_tail) {
    for (const auto& [offset, value, size] : state_.frame.from(kArgumentsOffset))
      call.restates_stack |= value.source == kFirstSlot + (offset - kArgumentsOffset) / kSlotSize;
  }

  unsigned slots = call.pushed_slots;
  if (argument(kFirstSlot + slots, is_tail).has(Value::kPushed)) ++slots;  // or it is padding
  slots = std::max(slots,
                   callee.status == Function::Status::kTracing ? kFollowedSlots : callee.slots());
  for (unsigned i = 0; i < kFirstSlot + std::min(slots, kFollowedSlots); ++i) {
    const Value value = argument(i, is_tail);
    if (concerns_inputs(value)) call.handovers.push_back({i, value});
  }
  return call;
}

// The arguments that follow a format are what its fields print: themselves, or what they point to.
void Tracer::apply_format(const Format& format, unsigned first, bool is_printf, Call& call) {
  InputAllocator inputs{.integers = first};
  for (const auto& [name, kind] : format.fields) {
    Value value = argument(inputs.take(kind == Format::Field::Kind::kFloat), call.is_tail);
    if (format.has_braces && value.is_exactly(Value::Kind::kFrame))
      value = state_.frame.load(value.offset());
    if (value.source == Value::kNoSource || value.has(Value::kUndefined)) continue;
    if (!name.empty()) function_.names.emplace(value.source, name);
    if (kind == Format::Field::Kind::kPointer) note(value, 8, Type::kPointer);
    if (kind == Format::Field::Kind::kInteger) note(value, 0, Type::kInteger);
    if (kind == Format::Field::Kind::kAny && format.has_braces)
      note(value, 0, Type::kInteger, Use::kPerhaps);
  }
  if (is_printf) call.certain = call.possible = first_registers(inputs.integers, inputs.vectors);
}

// The text also goes to functions that only measure it, or that take the fields as one array.
bool Tracer::passes_fields(const Format& format, unsigned first, const Call& call) const {
  const std::size_t end = first + format.fields.size();
  const bool is_last_set = end > kIntegerInputs ? end - kIntegerInputs <= call.pushed_slots
                                                : (call.certain & input_bit(end - 1)) != 0;
  return is_last_set &&
         (first == kIntegerInputs || argument(first, call.is_tail).kind != Value::Kind::kConstant);
}

void Tracer::read_formats(const Function& callee, Call& call) {
  for (unsigned i = 0; i < kIntegerInputs; ++i) {
    Value text = argument(i, call.is_tail);
    if (text.has(Value::kUndefined)) break;
    const bool is_view = text.is_exactly(Value::Kind::kFrame);
    if (is_view) text = state_.frame.load(text.offset());
    if (!text.is_exactly(Value::Kind::kAddress)) continue;
    const Format format = parse_format(library_.data_at(text.number));
    if (format.fields.empty()) continue;

    const bool is_last_named = callee.is_variadic && callee.uses[i].is_read &&
                               (i + 1 == kIntegerInputs || !callee.uses[i + 1].is_read);
    if (!format.has_braces && (is_view || (!is_last_named && !call.is_variadic))) continue;
    const Value next = argument(i + 1, call.is_tail);
    const bool has_length = format.has_braces && !is_view && next.kind == Value::Kind::kConstant &&
                            next.number == format.length;
    const unsigned first = std::min(i + 1 + has_length, kIntegerInputs);
    if (format.has_braces && !passes_fields(format, first, call)) continue;
    return apply_format(format, first, is_last_named && !format.has_braces, call);
  }
}

void Tracer::take_results(Program::Callee target, State& state) {
  const Function& callee = program_[target.id];
  const bool is_recursive = callee.status == Function::Status::kTracing;
  Registers lost =
      target.is_local && !is_recursive ? callee.clobbered & kCallerSaved : kCallerSaved;
  if (callee.microsoft >= Summary::Microsoft::kLikely) lost &= ~microsoft::kPreserved;
  if (callee.microsoft == Summary::Microsoft::kNo && !is_recursive) spoiled_ |= lost;
  // A logger prints the name of an enumerator, which a function has made of it.
  const Value& first = state.registers[kRdi];
  const std::uint8_t converted =
      callee.uses[0].width == 4 && !callee.uses[1].is_read ? first.source : Value::kNoSource;

  for (Register r = 0; r < kRegisters; ++r) {
    Value& value = state.registers[r];
    if ((lost & 1U << r) != 0) {
      value = {.flags = Value::kUndefined};
    } else if (value.has(Value::kUnread) && (kCallerSaved & 1U << r) != 0 && r != kRax) {
      value.flags = (value.flags & ~(Value::kUnread | Value::kLiteral)) | Value::kSpent;
    }
  }
  for (std::size_t i = 0; i < kResultRegisters.size(); ++i) {
    if ((lost & 1U << kResultRegisters[i]) == 0) continue;
    const auto& [evidence, theirs] = callee.results[i];
    Value& ours = state.registers[kResultRegisters[i]];
    ours.kind = Value::Kind::kResult;
    ours.number = target.id;
    if (i == 0) ours.source = converted;
    if (is_recursive && i % 2 == 0) ours.flags = 0;
    if (is_recursive || evidence == Result::Evidence::kNone) continue;
    ours.width = theirs.width;
    ours.flags = theirs.flags & (Value::kPointer | Value::kInteger | Value::kPartial);
    ours.flags |= evidence == Result::Evidence::kOpaque     ? Value::kOpaque
                  : evidence == Result::Evidence::kLeftOver ? Value::kSpent
                                                            : Value::kInherited;
  }
  state.x87_depth = callee.x87_results;
  state.cases = 0;
  function_.clobbered |= lost;
}

// A callee is given the places where register arguments have been spilled.
void Tracer::note_addressed_registers(bool is_tail) {
  for (unsigned i = 0; i < kIntegerInputs; ++i) {
    Value address = argument(i, is_tail);
    if (address.kind != Value::Kind::kFrame) continue;
    addressed_registers_ |= input_bit(state_.frame.load(address.offset()).source) & kAllRegisters;
    address.flags |= Value::kIndexed;
    note_spilled_vector(address, 0);
  }
  function_.addresses_scalars = std::popcount(addressed_registers_) > 2;
}

// An argument may be read only by a handler.
void Tracer::follow_exception() {
  const auto pad = find_landing_pad(library_, step_->address);
  if (!pad || pad->pushed > kMostSlots * kSlotSize) return;
  State thrown = state_;
  for (Register r = 0; r < kRegisters; ++r) {
    if ((kCallerSaved & 1U << r) != 0) thrown.registers[r] = {.flags = Value::kUndefined};
  }
  thrown.registers[kRsp].number += pad->pushed;
  thrown.frame.erase(state_.stack(), std::min<std::int64_t>(thrown.stack(), 0));
  thrown.x87_depth = 0;
  thrown.cases = 0;
  flow_to(pad->address, thrown);
}

// Returns whether the callee does.
bool Tracer::call(Program::Callee target, const Operand& operand, bool is_tail) {
  Function& callee = program_[target.id];
  if (callee.status == Function::Status::kWaiting) {
    awaited_ = target.id;
    return false;
  }
  function_.is_trivial &= is_tail && callee.is_trivial;
  Call described = describe_call(callee, target.is_local, operand, is_tail);
  described.callee = target.id;
  read_formats(callee, described);
  if (callee.status != Function::Status::kStandard && !callee.is_variadic) {
    for (unsigned i = 0; i < callee.uses.size() && i < kFirstSlot + kFollowedSlots; ++i) {
      if (i < kFirstVector || i >= kFirstSlot) note_passed(callee.uses[i], argument(i, is_tail));
    }
  }
  note_addressed_registers(is_tail);
  if (callee.copies_memory) {
    const Value size = argument(2, is_tail);
    const bool is_known =
        size.kind == Value::Kind::kConstant && size.number <= kMostSlots * kSlotSize;
    for (unsigned i = 0; i < 2; ++i) {
      Value place = argument(i, is_tail);
      if (!is_known) place.flags |= Value::kIndexed;
      if (callee.uses[i].pointer == Use::kSure) access(place, is_known ? size.number : 1);
    }
  }

  // What was known on an earlier walk may have been a constant that has since become a choice.
  Site& site = sites_[step_->address];
  if (site.is_described && site.call.callee == target.id) {
    join_call(site.call, described);
  } else {
    site.call = std::move(described);
    site.is_described = true;
  }

  if (!is_tail) follow_exception();
  const bool returns = callee.returns || callee.status == Function::Status::kTracing;
  if (returns && is_tail) {
    State after = state_;
    take_results(target, after);
    leave(after);
  } else if (returns) {
    take_results(target, state_);
  }
  just_set_ = just_pushed_ = 0;
  compared_ = {};
  return returns;
}

// va_start fills in a va_list: the offsets of the first unnamed integer and vector register in the
// area where they are saved, then the address of the unnamed stack arguments, then that of the
// area.
void Tracer::settle_variadic() {
  const auto stored = [&](std::int64_t offset, Value::Kind kind) -> const Value* {
    const auto found = first_stores_.find(offset);
    return found != first_stores_.end() && found->second.kind == kind ? &found->second : nullptr;
  };
  function_.is_variadic = reads_vector_count_;
  for (const auto& [at, stack] : first_stores_) {
    const Value* area = stored(at + 8, Value::Kind::kFrame);
    if (stack.kind != Value::Kind::kFrame || stack.offset() < kArgumentsOffset || area == nullptr ||
        area->offset() >= 0)
      continue;
    const auto is_saved = [&](unsigned input) {
      const Value* value = stored(
          area->offset() + (input < kFirstVector ? 8 * input : 48 + 16 * (input - kFirstVector)),
          Value::Kind::kInput);
      return value != nullptr && value->origins == input_bit(input);
    };
    Inputs unnamed = 0;
    for (unsigned i = 0; i < kFirstSlot; ++i) unnamed |= is_saved(i) ? input_bit(i) : 0;
    const Value* offsets = stored(at - 8, Value::Kind::kConstant);
    const unsigned named = offsets != nullptr ? static_cast<std::uint32_t>(offsets->number) / 8 : 0;
    if (!reads_vector_count_ && (offsets == nullptr || named >= kIntegerInputs || !is_saved(named)))
      continue;
    if (offsets != nullptr)
      unnamed = (unnamed & ~kIntegerRegisters) |
                input_bit(std::min(named, kIntegerInputs)) % input_bit(kFirstVector);

    function_.is_variadic = true;
    function_.has_open_stack = function_.has_stack_aggregate = false;
    function_.addressed.clear();
    function_.uses.resize(
        kFirstSlot +
        std::min<std::int64_t>((stack.offset() - kArgumentsOffset) / kSlotSize, kMostSlots));
    const Inputs named_inputs = before_any(unnamed);
    for (unsigned i = 0; i < kFirstSlot; ++i) {
      Use& use = function_.uses[i];
      if ((named_inputs & input_bit(i)) == 0) {
        use = {};
      } else if (i < kFirstVector || reads_vector_count_) {
        use.is_read = true;
      }
    }
    for (Call& call : function_.calls) {
      for (Handover& handover : call.handovers)
        handover.value.origins &= named_inputs | ~kAllRegisters;
    }
    return;
  }
}

}  // namespace unkern::prototypes
