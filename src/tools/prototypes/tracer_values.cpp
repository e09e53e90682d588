// Any read of an input shows that it is an argument, but for a push: compilers push whatever
// register is at hand to align the stack. A whole copy says nothing of the type, so the input is
// followed until something does.

#include "tools/prototypes/tracer.h"

namespace unkern::prototypes {
namespace {

using Kind = Value::Kind;

// After the stack has been aligned or grown by an unknown amount, it goes on this much lower, where
// it meets nothing that was stored before.
constexpr std::int64_t kUnknownGap = 1 << 20;
// Larger offsets are none, and leaving them out keeps all sums in range.
constexpr std::int64_t kFurthestOffset = std::int64_t{1} << 40;
// Handles may be compared with a few small numbers that stand for special ones.
constexpr std::uint64_t kLargestSpecialHandle = 2;

bool is_in_range(const Value& value) {
  return value.offset() > -kFurthestOffset && value.offset() < kFurthestOffset;
}

Value shifted(Value value, std::uint64_t by) {
  if (by == 0) return value;
  value.source = Value::kNoSource;
  if (value.kind == Kind::kConstant) return Value::constant(value.number + by, value.width);
  if (value.kind == Kind::kInput || value.kind == Kind::kFrame || value.kind == Kind::kAddress) {
    value.number += by;
    return is_in_range(value) ? value : Value{.width = 8};
  }
  return {.width = value.width, .flags = value.flags};
}

Value indexed(Value value) {
  value.flags |= Value::kIndexed;
  value.source = Value::kNoSource;
  return value;
}

// What is left of a value in its low bytes.
Value cut(const Value& value, std::uint8_t width) {
  if (value.kind == Kind::kConstant) return Value::constant(value.number, width);
  if (value.kind == Kind::kTableEntry) return value;
  const std::uint16_t flags = Value::kInteger | (value.flags & Value::kPartial);
  return {.width = width, .source = value.source, .flags = flags};
}

bool is_plain_integer(const Value& value) {
  return value.origins == 0 && value.has(Value::kInteger) && !value.has(Value::kPointer);
}

}  // namespace

void Tracer::note(const Value& value, unsigned width, Type type, Use::Distance distance) {
  if (value.has(Value::kBuried) && width < 8 && !value.has(Value::kUntouched)) return;
  for_each_input(value.origins, [&](unsigned input) {
    Use& use = function_.use(input);
    use.is_read = true;
    use.width = std::max<unsigned>(use.width, std::min(width, input < kFirstSlot ? 16U : 8U));
    if (type == Type::kPointer) use.pointer = std::min(use.pointer, distance);
    if (type == Type::kInteger && !value.has(Value::kIndexed))
      use.integer = std::min<Use::Distance>(use.integer, distance + (value.number != 0 ? 2 : 0));
  });
  function_.has_wide_vectors |= width > 16 && (value.origins & kAllRegisters) != 0;
}

Value Tracer::read_register(Register r, unsigned width) {
  Value& held = state_.registers[r];
  held.flags &= ~Value::kStored;
  const Value value = held;
  if (held.has(Value::kUnread | Value::kInherited | Value::kOpaque)) {
    held.flags &= ~(Value::kUnread | Value::kInherited | Value::kOpaque | Value::kLiteral);
    held.flags |= Value::kSpent;
  }
  just_set_ &= ~(1U << r);
  if (r == kRax && width == 1 && value.flags == Value::kUntouched) reads_vector_count_ = true;
  // Behind a branch, this may be a variable that is not set on a path that is never taken.
  if (!has_branched_ && value.flags == Value::kUntouched && width >= 4 &&
      (r == kRax || r == kR10 || r == kR11) && step_->instruction.op != Op::kSystemCall)
    function_.takes_other_register = true;
  const auto* result = std::ranges::find(kResultRegisters, r);
  if (value.kind == Kind::kResult && result != kResultRegisters.end()) {
    std::uint8_t& read = program_[value.number].result_read[result - kResultRegisters.begin()];
    read = std::max<unsigned>(read, width);
  }
  return value;
}

void Tracer::write_register(Register r, Value value, unsigned width, unsigned history) {
  if (r == kRsp) {
    const bool is_known = value.is_exactly(Kind::kFrame);
    return set_stack(is_known ? value.offset() : state_.stack() - kUnknownGap);
  }
  Value& held = state_.registers[r];
  if (value.kind == Kind::kResult)
    value = {.width = value.width, .source = value.source, .flags = value.flags};
  if (!is_vector(r) && width < 4) {
    // The other bytes stay, and count if they were cleared for the purpose.
    const bool is_cleared =
        held.kind == Kind::kConstant || (held.width >= 4 && step_->instruction.operands[0].is_read);
    value = {.origins = step_->instruction.op == Op::kSetByte ? 0 : held.origins,
             .width = is_cleared ? held.width : static_cast<std::uint8_t>(width),
             .source = value.source,
             .flags = Value::kInteger};
    if (value.origins != 0) value.flags |= Value::kBuried;
    if (!is_cleared && width == 1) value.flags |= Value::kPartial;
  }
  if (history == Value::kUnread && value.kind == Kind::kConstant) history |= Value::kLiteral;
  value.flags = (value.flags & ~(Value::kHistory | Value::kPushed | Value::kStored)) | history;
  held = value;
  function_.clobbered |= 1U << r;
  spoiled_ |= 1U << r;
  just_set_ = (history & Value::kUnread) != 0 ? just_set_ | 1U << r : just_set_ & ~(1U << r);
}

void Tracer::set_stack(std::int64_t offset) {
  if (offset <= -kFurthestOffset || offset >= kFurthestOffset)
    return give_up("its stack pointer cannot be followed");
  state_.frame.erase(state_.stack(), std::min<std::int64_t>(offset, 0));
  state_.registers[kRsp].number = offset;
  just_pushed_ = 0;
}

Value Tracer::sum(Value first, Value second) {
  if (first.kind == Kind::kConstant) return shifted(second, first.number);
  if (second.kind == Kind::kConstant) return shifted(first, second.number);
  for (int turn = 0; turn < 2; ++turn, std::swap(first, second)) {
    if (first.kind == Kind::kTableEntry && second.kind == Kind::kAddress)
      return {.number = first.number, .kind = Kind::kTableTarget};
  }
  for (int turn = 0; turn < 2; ++turn, std::swap(first, second)) {
    if (first.has(Value::kPointer) && first.origins == 0) {
      note(second, 8, Type::kInteger, Use::kLikely);
      const bool is_followed = first.kind == Kind::kFrame || first.kind == Kind::kAddress;
      return indexed(is_followed ? first : Value::pointer(Kind::kUnknown, 0));
    }
    if (is_plain_integer(second))
      return first.origins != 0 ? indexed(first) : Value{.width = 8, .flags = first.flags};
  }
  // Either may be the pointer, and it is usually the first.
  note(second, 8, Type::kInteger, Use::kPerhaps);
  for_each_input(first.origins, [&](unsigned input) { function_.use(input).is_indexed = true; });
  return {.width = 8};
}

Value Tracer::locate(const Operand& memory, unsigned width) {
  if (memory.kind == Operand::Kind::kGlobal) return Value::pointer(Kind::kAddress, memory.number);
  Value place = Value::constant(0, 8);
  if (memory.base != kNoRegister) note(place = read_register(memory.base, width), width);
  if (memory.index != kNoRegister) {
    Value index = read_register(memory.index, width);
    const bool is_scaled = memory.scale > 1 || memory.index == memory.base;
    note(index, width, is_scaled ? Type::kInteger : Type::kAny);
    // Arrays in device memory are indexed, though never read.
    if (memory.scale > 1 && memory.index != memory.base && width == 8)
      note(place, 8, Type::kPointer, Use::kLikely);
    // A constant index is only the first of a loop's.
    if (is_scaled || index.kind == Kind::kConstant) index = Value::integer(8);
    place = sum(memory.index == memory.base ? index : place, index);
  }
  return memory.kind == Operand::Kind::kThreadLocal ? Value() : shifted(place, memory.number);
}

void Tracer::access(const Value& place, unsigned size) {
  if (place.kind != Kind::kFrame) {
    function_.is_trivial = false;
    note(place, 8, Type::kPointer);
    for_each_input(place.origins, [&](unsigned input) {
      Use& use = function_.use(input);
      use.is_indexed |= place.has(Value::kIndexed);
      raise_extent(use.extent, place.offset() + size);
    });
    return;
  }
  note_spilled_vector(place, size);
  const std::int64_t begin = place.offset() - kArgumentsOffset;
  if (begin < 0 || size == 0) return;
  const std::int64_t end = begin + size;
  if (end > std::int64_t{kMostSlots} * kSlotSize)
    return give_up("it reaches too far into its caller's stack");
  function_.has_open_stack |= place.has(Value::kIndexed);
  function_.has_stack_aggregate |=
      begin % kSlotSize != 0 || size >= 2 * kSlotSize || place.has(Value::kIndexed);
  for (std::int64_t at = begin / kSlotSize * kSlotSize; at < end; at += kSlotSize) {
    Use& use = function_.use(kFirstSlot + at / kSlotSize);
    use.is_read = true;
    // A whole slot that is read from its start is followed as a value instead.
    if (at != begin || size > kSlotSize)
      use.width = std::max<unsigned>(
          use.width, std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(end - at, kSlotSize)));
  }
}

// The upper lanes of a vector, and the halves of a __float128, are often reached through the frame.
void Tracer::note_spilled_vector(const Value& place, unsigned size) {
  if (!has_spilled_vector_ || place.kind != Kind::kFrame) return;
  const Frame::Slot* slot = state_.frame.around(place.offset());
  if (slot == nullptr || slot->size <= kSlotSize) return;
  if (place.has(Value::kIndexed)) {
    note(slot->value, slot->size);
  } else if (place.offset() != slot->offset) {
    note(slot->value, std::min<unsigned>(place.offset() - slot->offset + size, slot->size));
  }
}

Value Tracer::reach(const Operand& memory) {
  const Value place = locate(memory);
  access(place, memory.size);
  if (memory.kind == Operand::Kind::kMemory && memory.base != kNoRegister &&
      (memory.index == kNoRegister || memory.scale > 1))
    state_.registers[memory.base].flags |= Value::kPointer;
  return place;
}

// The operand's value, of which only the fact that it is read has been noted.
Value Tracer::fetch(const Operand& operand) {
  if (operand.kind == Operand::Kind::kOther) return {};
  if (operand.kind == Operand::Kind::kImmediate)
    return Value::constant(operand.number, operand.size);
  if (operand.is_register()) {
    const Value value = read_register(operand.base, operand.size);
    note(value, 0);
    return value;
  }
  const Value place = reach(operand);
  Value value{.width = operand.size};
  if (place.is_exactly(Kind::kFrame)) {
    value = state_.frame.load(place.offset());
    note(value, 0);
    if (operand.size > kSlotSize && (value.origins & kVectorRegisters) != 0) {
      // A scalar that is loaded together with its neighbour is no vector.
      const Frame::Slot* slot = state_.frame.around(place.offset());
      if (slot != nullptr && slot->size <= kSlotSize) value = {};
    }
    const std::uint8_t floats = step_->instruction.float_size;
    if (floats == operand.size && place.offset() >= kArgumentsOffset) {
      Use& use = function_.use(
          kFirstSlot +
          std::min<std::int64_t>((place.offset() - kArgumentsOffset) / kSlotSize, kMostSlots));
      use.is_float = true;
      if (floats > kSlotSize) use.width = 16;
    }
    if ((value.origins & kVectorRegisters) == 0) value.width = operand.size;
    value.flags &= ~Value::kPartial;
  } else if (place.is_exactly(Kind::kAddress) && operand.size == 8) {
    const SharedObject::Symbol* symbol = library_.bound_at(place.number);
    value = {.number = place.number, .kind = Kind::kGlobal, .width = 8};
    if (symbol != nullptr) value.flags = Value::kPointer;
  } else if (place.kind == Kind::kAddress && place.has(Value::kIndexed) && operand.size == 4) {
    value = {
        .number = place.number, .kind = Kind::kTableEntry, .width = 4, .flags = Value::kInteger};
  }
  return value;
}

Value Tracer::consume(const Operand& operand, Type type, Use::Distance distance) {
  const Value value = fetch(operand);
  note(value, operand.size, operand.size == 8 ? type : Type::kAny, distance);
  return value;
}

void Tracer::put(const Operand& operand, Value value) {
  if (operand.is_register()) {
    return write_register(operand.base, value, operand.size,
                          operand.is_by_product ? Value::kSpent : Value::kUnread);
  }
  if (operand.kind == Operand::Kind::kOther || operand.kind == Operand::Kind::kImmediate) return;
  const Value place = reach(operand);
  const bool is_kept = place.is_exactly(Kind::kFrame);
  // A whole vector register is spilled even if it holds a scalar.
  if (operand.size <= 8 || !is_kept) note(value, operand.size);
  if (!is_kept) return;
  has_spilled_vector_ |= operand.size > kSlotSize && (value.origins & kVectorRegisters) != 0;
  value.flags &= ~(Value::kHistory | Value::kPushed);
  state_.frame.store(place.offset(), operand.size, value);
  if (value.is_copy() || value.kind == Kind::kFrame || value.kind == Kind::kConstant) {
    // The fields of a va_list, and the registers that it points to.
    const bool is_offset = value.number != 0 && value.number % kSlotSize == 0;
    if (value.kind != Kind::kConstant || is_offset) first_stores_.emplace(place.offset(), value);
  }
}

void Tracer::note_frame_address(const Value& value) {
  if (value.kind != Kind::kFrame || value.offset() < kArgumentsOffset) return;
  // A function that aligns its stack first notes where its arguments are, if it has any or not.
  const Instruction next = decode(library_, step_->address + step_->instruction.length);
  if (next.op == Op::kAnd && next.operands[0].is(kRsp)) return;
  access(value, 1);
  if (function_.failure.empty())
    function_.addressed.emplace(kFirstSlot + (value.offset() - kArgumentsOffset) / kSlotSize, 0);
}

// `value` goes from a register into memory.
void Tracer::note_saving(const Operand& to, const Operand& from, const Value& value) {
  if (to.kind != Operand::Kind::kMemory || to.base == kNoRegister) return;
  const Value& base = state_.registers[to.base];
  if (base.kind != Kind::kFrame) return;
  // System V's xmm6 and xmm7 are arguments, but come only after the other six.
  const bool may_be_argument = is_vector(from.base) && from.base < kXmm0 + kVectorInputs &&
                               function_.uses[kFirstVector + microsoft::kHomeSlots].is_read;
  if (value.flags == Value::kUntouched && is_vector(from.base) && to.size == 16 && !may_be_argument)
    saved_ |= 1U << from.base;
  const std::uint64_t position = (base.number + to.number - kArgumentsOffset) / kSlotSize;
  fills_home_slot_ |=
      position < microsoft::kHomeSlots && (value.source == microsoft::input_at(position, false) ||
                                           value.source == microsoft::input_at(position, true));
}

void Tracer::move(const Operand& to, const Operand& from) {
  Value value = fetch(from);
  if (from.is_register() && !to.is_register()) {
    note_saving(to, from, value);
    if (value.has(Value::kUnread)) state_.registers[from.base].flags |= Value::kStored;
  }
  const std::uint8_t size =
      std::min(to.size, from.kind == Operand::Kind::kImmediate ? to.size : from.size);
  const bool is_in_vector =
      (to.is_register() && is_vector(to.base)) || (from.is_register() && is_vector(from.base));
  if (size < 8 || (size == 8 && is_in_vector && from.is_register())) note(value, size);
  if (size < 8) {
    value = cut(value, size);
  } else if (size == 8 || (!from.is_register() && value.origins == 0)) {
    value.width = size;
    if (is_in_vector && !from.is_register()) note(value, size);
    if ((value.origins & kVectorRegisters) != 0) value = {.width = 8, .source = value.source};
  } else if ((value.origins & kVectorRegisters) == 0 && value.origins != 0) {
    note(value, 8);
    value = {.width = value.width};
  }
  put(to, value);
}

void Tracer::add(const Instruction& instruction) {
  const Operand& to = instruction.operands[0];
  const Operand& from = instruction.operands[1];
  const Value first = consume(to);
  const Value second = consume(from);
  // The check of a stack canary leaves a zero that means nothing.
  if (from.kind == Operand::Kind::kThreadLocal && instruction.op != Op::kAdd && to.is_register())
    return write_register(to.base, {}, 8, Value::kUndefined);
  Value result = Value::integer(to.size);
  if (to.size == 8 && instruction.op == Op::kAdd) {
    result = sum(first, second);
  } else if (to.size == 8 && second.kind == Kind::kConstant) {
    result = shifted(first, -second.number);
  } else if (to.size == 8 && first.kind == Kind::kFrame) {
    result = shifted(first, second.kind == Kind::kFrame ? 0 : -kUnknownGap);
    if (second.kind == Kind::kFrame) result = Value::integer(8);
  } else if (to.size == 8 && !is_plain_integer(first) && !second.has(Value::kPointer)) {
    result = is_plain_integer(second) ? sum(first, second) : Value();  // it may be a pointer still
  }
  result.width = to.size;
  compared_ = {result, {}};
  if (!to.is(kRsp)) note_frame_address(result);
  put(to, result);
}

void Tracer::mask(const Instruction& instruction) {
  const Operand& to = instruction.operands[0];
  const Operand& from = instruction.operands[1];
  const Value first = consume(to);
  const Value second = consume(from);
  if (from.kind == Operand::Kind::kThreadLocal && to.is_register())
    return write_register(to.base, {}, 8, Value::kUndefined);
  Value result = Value::integer(to.size);
  if (instruction.op == Op::kAnd && second.kind == Kind::kConstant) {
    if (second.number < 256) state_.cases = second.number + 1;
    if (second.offset() < 0 && to.size == 8)
      result.flags = first.flags & (Value::kPointer | Value::kInteger);
  } else if (first.has(Value::kPartial) || second.has(Value::kPartial)) {
    // Truth values are combined in whole registers, whatever their other bytes hold.
    const bool is_cleaned =
        instruction.op == Op::kAnd && first.has(Value::kPartial) != second.has(Value::kPartial);
    if (!is_cleaned) result.flags |= Value::kPartial;
  }
  compared_ = {};
  put(to, result);
}

// Whether a sign is that of a float, a double or a __float128 shows in the mask: clang has one
// opcode for them all.
void Tracer::mask_float(const Instruction& instruction) {
  std::uint8_t width = instruction.float_size == 8 ? 8 : 0;
  Value inputs;
  for (const Operand& operand : instruction.all()) {
    if (!operand.is_read) continue;
    const Value value = fetch(operand);
    inputs.origins |= value.origins;
    const Bytes constant =
        operand.kind == Operand::Kind::kGlobal ? library_.data_at(operand.number) : Bytes();
    if (constant.size() >= 8) {
      const auto low = read_at<std::uint64_t>(constant, 0, "mask");
      width = low + 1 <= 1 ? 16 : static_cast<std::uint32_t>(low + 1) <= 1 ? 8 : 4;
    } else if (value.width <= 8) {
      width = std::max(width, value.width);
    }
  }
  note(inputs, width);
  Value result{.width = width};
  if (width == 0 && inputs.origins != 0) result = {.origins = inputs.origins, .kind = Kind::kInput};
  put(instruction.operands[0], result);
}

void Tracer::compare(const Instruction& instruction) {
  Operand first = instruction.operands[0];
  const Operand& second = instruction.operands[1];
  // A test of some bits reads only the bytes that they are in, whatever the type.
  const bool is_of_bits = instruction.op == Op::kTest && second.kind == Operand::Kind::kImmediate;
  compared_ = {fetch(first), fetch(second)};
  for (Value& value : compared_) {
    note(value, is_of_bits ? 0 : first.size);
    for_each_input(value.origins, [&](unsigned input) {
      Use& use = function_.use(input);
      use.tested = std::max(use.tested, first.size);
    });
    if (first.size < 8) value = cut(value, first.size);
  }
  const Value& other = compared_[1];
  if (instruction.op == Op::kTest) {
    if (!second.is(first.base)) compared_ = {};
  } else if (first.is(kRsp) && other.is_exactly(Kind::kFrame)) {
    set_stack(other.offset());  // the end of a loop that touches each page of a large frame
  } else if (other.kind == Kind::kConstant) {
    if (other.number + 1 > kLargestSpecialHandle + 1) note(compared_[0], 0, Type::kInteger, 1);
  } else {
    if (is_plain_integer(other)) note(compared_[0], 0, Type::kInteger, Use::kLikely);
    if (is_plain_integer(compared_[0])) note(other, 0, Type::kInteger, Use::kLikely);
  }
}

// This is how a large struct is copied.
void Tracer::repeat(const Instruction& instruction) {
  const Value count = state_.registers[kRcx];
  const bool is_repeated = std::ranges::any_of(
      instruction.all(), [](const Operand& operand) { return operand.is(kRcx); });
  const bool is_known = count.kind == Kind::kConstant && count.number <= kMostSlots * kSlotSize;
  const std::uint64_t times = is_repeated && is_known ? count.number : 1;
  std::uint64_t size = 0;
  for (const Operand& operand : instruction.all()) {
    if (operand.kind != Operand::Kind::kMemory) continue;
    const Value place = locate(operand);
    size = times * operand.size;
    access(is_repeated && !is_known ? indexed(place) : place, size);
    if (place.kind == Kind::kFrame && place.offset() >= kArgumentsOffset)
      function_.has_stack_aggregate = true;
  }
  for (const Operand& operand : instruction.all()) {
    if (!operand.is_register()) continue;
    const Value value = operand.is_read
                            ? consume(operand, operand.is(kRcx) ? Type::kInteger : Type::kAny)
                            : Value();
    const bool is_advanced = (operand.is(kRsi) || operand.is(kRdi)) && (is_known || !is_repeated);
    if (operand.is_written) put(operand, is_advanced ? shifted(value, size) : Value());
  }
}

void Tracer::push(const Operand& operand) {
  Value value = operand.is_register() ? state_.registers[operand.base] : fetch(operand);
  const bool is_filler = operand.is_register() && value.has(Value::kUntouched | Value::kUndefined);
  if (operand.is_register() && !is_filler) note(read_register(operand.base, 0), 0);
  if (state_.frame.is_full()) note(value, 8);
  if (is_filler && value.flags == Value::kUntouched) saved_ |= 1U << operand.base;
  const unsigned pushed = just_pushed_;
  set_stack(state_.stack() - kSlotSize);
  // Only the first push for a call can be padding.
  const bool is_saved = is_filler && (kCallerSaved & 1U << operand.base) == 0;
  just_pushed_ = is_saved || (is_filler && pushed == 0) ? 0 : pushed + 1;
  value.flags &= ~Value::kHistory;
  if (!is_saved) value.flags |= Value::kPushed;
  state_.frame.store(state_.stack(), kSlotSize, value);
}

void Tracer::pop(const Operand& operand) {
  const Value value = state_.frame.load(state_.stack());
  set_stack(state_.stack() + kSlotSize);
  if (!operand.is_register()) return put(operand, value);
  // Into any other register than it came from, a pop only drops padding or an argument.
  const bool is_restored =
      value.is_copy() && value.source < kFirstSlot && kInputRegisters[value.source] == operand.base;
  write_register(operand.base, is_restored || value.kind == Kind::kFrame ? value : Value(), 8,
                 is_restored ? Value::kSpent : Value::kUndefined);
}

void Tracer::compute_other(const Instruction& instruction) {
  const Type type =
      instruction.op == Op::kMultiply || instruction.op == Op::kShift ? Type::kInteger : Type::kAny;
  for (const Operand& operand : instruction.all()) {
    if (operand.is_read)
      consume(operand, type, instruction.op == Op::kShift ? Use::kLikely : Use::kSure);
  }
  for (const Operand& operand : instruction.all()) {
    if (!operand.is_written) continue;
    const std::uint8_t size = instruction.result_size != 0 ? instruction.result_size : operand.size;
    const bool is_number = type == Type::kInteger || size < 8;
    put(operand, is_number ? Value::integer(size) : Value{.width = size});
  }
  const auto writes = [&](Register r) {
    return std::ranges::any_of(instruction.all(), [&](const Operand& operand) {
      return operand.is_written && operand.size == 8 && operand.is(r);
    });
  };
  if (writes(kRax) && writes(kRdx)) {
    for (const Register r : {kRax, kRdx}) state_.registers[r].flags |= Value::kHalf;
  }
  state_.x87_depth = std::clamp(state_.x87_depth + instruction.x87_pushes, 0, 8);
}

void Tracer::compute(const Instruction& instruction) {
  const Operand& to = instruction.operands[0];
  const Operand& from = instruction.operands[1];
  switch (instruction.op) {
    case Op::kNothing:
      return;
    case Op::kMove:
      return move(to, from);
    case Op::kExtend: {
      Value value = cut(consume(from), to.size);
      value.flags &= ~Value::kPartial;
      return put(to, value);
    }
    case Op::kSelect: {
      Value value = consume(to);
      value.join(consume(from));
      return put(to, to.size < 8 ? cut(value, to.size) : value);
    }
    case Op::kExchange: {
      const Value first = consume(to);
      const Value second = consume(from);
      put(to, to.size < 8 ? cut(second, to.size) : second);
      return put(from, to.size < 8 ? cut(first, to.size) : first);
    }
    case Op::kClear:
      return put(to, Value::constant(from.number, is_vector(to.base) ? 0 : to.size));
    case Op::kLoadAddress: {
      Value value = locate(from, to.size);
      if (to.size < 8) value = cut(value, to.size);
      value.width = to.size;
      if (!to.is(kRsp)) note_frame_address(value);
      return put(to, value);
    }
    case Op::kAdd:
    case Op::kSubtract:
      return add(instruction);
    case Op::kAnd:
    case Op::kBitwise:
      return mask(instruction);
    case Op::kFloatMask:
      return mask_float(instruction);
    case Op::kCompare:
    case Op::kTest:
      return compare(instruction);
    case Op::kRepeat:
      return repeat(instruction);
    case Op::kPush:
      return push(to);
    case Op::kPop:
      return pop(to);
    case Op::kLeave:
      write_register(kRsp, state_.registers[kRbp], 8);
      return pop({.kind = Operand::Kind::kRegister, .base = kRbp, .size = 8});
    default:
      if (instruction.op != Op::kSetByte) compared_ = {};
      return compute_other(instruction);
  }
}

}  // namespace unkern::prototypes
