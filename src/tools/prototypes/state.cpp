#include "tools/prototypes/state.h"

#include <utility>

namespace unkern::prototypes {
namespace {

Value initial_slot(std::int64_t offset) {
  const bool is_argument = offset >= kArgumentsOffset && offset % kSlotSize == 0 &&
                           offset < std::int64_t{kMostSlots} * kSlotSize;
  return is_argument ? Value::input(kFirstSlot + (offset - kArgumentsOffset) / kSlotSize) : Value();
}

bool is_worth_following(const Value& value) {
  return value.origins != 0 || value.source != Value::kNoSource ||
         value.kind == Value::Kind::kFrame || value.kind == Value::Kind::kAddress ||
         value.has(Value::kPushed);
}

}  // namespace

Value Value::input(unsigned index) {
  const bool is_in_vector = index >= kFirstVector && index < kFirstSlot;
  return {.origins = input_bit(index),
          .kind = Kind::kInput,
          .width = static_cast<std::uint8_t>(is_in_vector ? 0 : 8),
          .source = static_cast<std::uint8_t>(std::min<unsigned>(index, kNoSource))};
}

Value Value::constant(std::uint64_t number, std::uint8_t width) {
  return {.number = number,
          .kind = Kind::kConstant,
          .width = width,
          .flags = static_cast<std::uint16_t>(number != 0 ? kInteger : 0)};
}

// Each field only ever moves one way, so that loops settle.
bool Value::join(const Value& other) {
  if (*this == other) return false;
  const Value before = *this;
  if (origins == 0 && other.origins != 0) {
    kind = other.kind;
    number = other.number;
  } else if (origins != 0 && other.origins == 0) {
    // What is said of an input holds on the paths that have it.
  } else if (kind != other.kind) {
    kind = Kind::kUnknown;
    number = 0;
  } else if (number != other.number) {
    if (kind == Kind::kInput || kind == Kind::kFrame || kind == Kind::kAddress) {
      flags |= kIndexed;
    } else {
      kind = Kind::kUnknown;
      number = 0;
    }
  }
  origins |= other.origins;
  width = std::max(width, other.width);
  if (source == kNoSource) source = other.source;
  flags |= other.flags;
  return *this != before;
}

std::span<const Frame::Slot> Frame::from(std::int64_t offset) const {
  return {std::ranges::lower_bound(slots_, offset, {}, &Slot::offset), slots_.end()};
}

Value Frame::load(std::int64_t offset) const {
  const auto slots = from(offset);
  return !slots.empty() && slots[0].offset == offset ? slots[0].value : initial_slot(offset);
}

const Frame::Slot* Frame::around(std::int64_t offset) const {
  const std::size_t before = slots_.size() - from(offset + 1).size();
  if (before == 0) return nullptr;
  const Slot& slot = slots_[before - 1];
  return offset < slot.offset + slot.size ? &slot : nullptr;
}

void Frame::erase(std::int64_t begin, std::int64_t end) {
  if (begin < end) slots_.erase(slots_.end() - from(begin).size(), slots_.end() - from(end).size());
}

void Frame::store(std::int64_t offset, unsigned size, const Value& value) {
  erase(offset, offset + size);
  if (!is_full() && (is_worth_following(value) || offset >= kArgumentsOffset))
    slots_.insert(slots_.end() - from(offset).size(), {offset, value, size});
}

bool Frame::join(const Frame& other) {
  bool changed = false;
  std::size_t at = 0;
  for (const Slot& theirs : other.slots_) {
    while (at < slots_.size() && slots_[at].offset < theirs.offset) ++at;
    if (at == slots_.size() || slots_[at].offset != theirs.offset) {
      // A local that one path lacks is dead, or is a choice between an input and something else.
      if (is_full() || (theirs.value.origins == 0 && theirs.value.source == Value::kNoSource))
        continue;
      slots_.insert(slots_.begin() + at, {theirs.offset, initial_slot(theirs.offset), theirs.size});
      changed = true;
    }
    changed |= slots_[at].value.join(theirs.value);
  }
  return changed;
}

State State::at_entry() {
  State state;
  for (unsigned i = 0; i < kFirstSlot; ++i) state.registers[kInputRegisters[i]] = Value::input(i);
  for (Value& value : state.registers) value.flags = Value::kUntouched;
  state.registers[kRsp] = Value::pointer(Value::Kind::kFrame, 0);
  return state;
}

bool State::join(const State& other) {
  bool changed = frame.join(other.frame);
  // Where stack pointers differ, as after an `alloca` on one path, the code does not rely on them.
  for (Register r = 0; r < kRegisters; ++r) {
    if (r != kRsp) changed |= registers[r].join(other.registers[r]);
  }
  const std::uint32_t either = cases == 0 || other.cases == 0 ? 0 : std::max(cases, other.cases);
  changed |= std::exchange(cases, either) != either;
  return changed;
}

}  // namespace unkern::prototypes
