#include "tools/prototypes/signature.h"

#include "support/text.h"

namespace unkern::prototypes {
namespace {

using Evidence = Result::Evidence;
using Microsoft = Summary::Microsoft;
using TypeClass = AbiType::Class;

// How much of the stack is declared where its end cannot be seen.
constexpr unsigned kSpareSlots = 32;

AbiType integer_type(const Use& use) {
  const unsigned width = use.width == 0 ? 8 : std::max(use.width, use.tested);
  const std::uint32_t size = std::bit_ceil(std::min(width, 8U));
  // A pointer to device memory is only ever handed on, but a count is soon compared or multiplied.
  const bool is_pointer = size == 8 && use.is_read && use.pointer <= use.integer;
  return {.kind = is_pointer ? TypeClass::kPointer : TypeClass::kInt,
          .size = size,
          .is_signed = use.is_signed && size < 4};
}

AbiType float_type(unsigned width) {
  return {TypeClass::kFloat, width == 0 ? 8 : std::bit_ceil(std::clamp(width, 4U, 16U))};
}

class Describer {
 public:
  Describer(const Summary& function, const Siblings& siblings, Prototype& prototype)
      : function_(function),
        siblings_(siblings),
        out_(prototype),
        proven_(with_earlier(function.registers_read())),
        slots_(function.slots()) {
    for (unsigned i = 0; i < kFirstSlot; ++i) {
      if (function.uses[i].is_possible) declared_ |= input_bit(i) & function.possible;
    }
    declared_ = with_earlier(declared_ | proven_);
  }

  void run() {
    out_.confidence = Confidence::kHigh;
    out_.is_variadic = function_.is_variadic;
    out_.convention = choose_convention(function_, siblings_, out_);
    note_doubts();
    if (out_.convention == Convention::kMicrosoft) {
      add_by_position();
    } else {
      plan_stack();
      for_each_input(declared_, [&](unsigned input) {
        add_register(input, (proven_ & input_bit(input)) == 0);
      });
      add_stack();
    }
    describe_result();
  }

 private:
  void doubt(Confidence at_most, std::string why) { add_doubt(out_, at_most, std::move(why)); }

  unsigned integers() const { return std::popcount(declared_ & kIntegerRegisters); }
  const Use& slot(unsigned i) const { return function_.slot(i); }

  void add(unsigned input, AbiType type, bool is_spare) {
    const auto name = function_.names.find(input);
    out_.parameters.push_back(
        {type, name == function_.names.end() ? "" : name->second, location_of(input), is_spare});
  }

  void add_register(unsigned input, bool is_spare) {
    const Use& use = function_.uses[input];
    if (input >= kFirstVector && use.is_read && use.is_possible && use.width == 0) {
      doubt(Confidence::kMedium,
            concat("nothing shows how many bytes of ", location_of(input), " it hands on"));
    }
    add(input, input < kFirstVector ? integer_type(use) : float_type(use.width), is_spare);
  }

  void add_by_position() {
    const auto is_read = [&](unsigned position, bool is_float) {
      return function_.uses[microsoft::input_at(position, is_float)].is_read;
    };
    unsigned proven = slots_ > microsoft::kHomeSlots ? slots_ : 0;
    for (unsigned i = 0; i < microsoft::kHomeSlots; ++i) {
      if (is_read(i, false) || is_read(i, true)) proven = std::max(proven, i + 1);
    }
    unsigned count = declared_ == proven_ ? proven : std::max(proven, microsoft::kHomeSlots);
    if (!function_.addressed.empty() || function_.forwards_stack) {
      count = std::max(proven, microsoft::kHomeSlots) + kSpareSlots;
      doubt(Confidence::kLow, "it may be variadic, or hand on stack arguments");
    }
    const bool has_long_value =
        function_.x87_results != 0 || function_.has_stack_aggregate ||
        std::ranges::any_of(function_.uses, [](const Use& use) { return use.width > kSlotSize; });
    if (has_long_value)
      doubt(Confidence::kLow, "compilers differ on how ms_abi passes a value of 16 bytes");
    for (unsigned i = 0; i < count; ++i) {
      if (i < microsoft::kHomeSlots) {
        add_register(microsoft::input_at(i, is_read(i, true) && !is_read(i, false)), i >= proven);
        if (is_read(i, true) && is_read(i, false))
          doubt(Confidence::kLow, concat("argument ", i, " may be a float"));
      } else {
        const Use use = i < slots_ ? slot(i) : Use();
        add(kFirstSlot + i, use.is_float ? float_type(use.width) : integer_type(use), i >= proven);
      }
    }
  }

  void note_doubts() {
    if (function_.status != Summary::Status::kTraced) {
      doubt(Confidence::kUnknown,
            concat("it cannot be analysed: ", function_.failure.empty()
                                                  ? "its code is chosen when it is loaded"
                                                  : function_.failure));
      declared_ = kAllRegisters;
    } else if (declared_ != proven_) {
      doubt(Confidence::kLow, "it hands registers on to code that cannot be seen");
    } else if (proven_ == 0 && slots_ == 0 && function_.is_trivial && !function_.is_variadic &&
               !function_.is_declared) {
      declared_ = function_.possible;
      if (declared_ != 0)
        doubt(Confidence::kLow, "it reads nothing, so it may be a stub that ignores its arguments");
    }
    if (function_.takes_other_register)
      doubt(Confidence::kLow, "it reads rax, r10 or r11 as it came, so its convention is another");
    if (function_.has_blind_jump)
      doubt(Confidence::kMedium, "the targets of a jump had to be inferred");
    if (function_.has_wide_vectors ||
        (function_.results[2].evidence != Evidence::kNone && function_.results[2].value.width > 16))
      doubt(Confidence::kLow,
            "it may take vectors of more than 16 bytes, which the header cannot declare");
  }

  // Integers go on the stack only once their registers have run out. So if some are left, either
  // those are parameters that are not used, or the stack holds floats or a struct.
  void plan_stack() {
    if (function_.has_open_stack) {
      spare_slots_ = kSpareSlots;
      doubt(Confidence::kLow, "it indexes an argument on the stack, whose end cannot be seen");
    } else if (!fills_a_kind(proven_) && function_.addressed.contains(kFirstSlot) &&
               !function_.is_trivial && !function_.is_declared &&
               slots_ < kSmallestStructInMemory && !holds_only_floats()) {
      spare_slots_ = kSpareSlots;
      doubt(Confidence::kLow, "it hands on the address of a struct, whose end cannot be seen");
    } else if (function_.forwards_stack && !function_.is_declared &&
               fills_a_kind(declared_ & (kIntegerRegisters | proven_))) {
      spare_slots_ = kSpareSlots;
      doubt(Confidence::kLow, "it may hand on stack arguments without touching them");
    } else if (function_.ends_unseen && !function_.is_declared) {
      doubt(Confidence::kMedium, "a struct on the stack would pass through it unnoticed");
    }
    take_struct_from_siblings();
    if (slots_ + spare_slots_ == 0 || holds_only_floats()) return;
    if (integers() == kIntegerInputs) return doubt_end_of_stack();
    if (shows_struct()) {
      is_one_struct_ = true;
      doubt(Confidence::kMedium, "its struct may be several, or longer than the part that is read");
    } else {
      declared_ |= kIntegerRegisters;
      doubt(Confidence::kMedium,
            "it reads the stack but not all integer registers, so it ignores those or takes a "
            "struct");
    }
  }

  void take_struct_from_siblings() {
    const auto last = siblings_.last_struct(out_.name, function_);
    if (!last || function_.is_declared) return;
    // Where the end cannot be seen, a sibling may only lengthen the struct.
    if (last->first_slot + last->slots < slots_ + spare_slots_) return;
    slots_ = last->first_slot;
    last_struct_slots_ = last->slots;
    spare_slots_ = 0;
    doubt(Confidence::kMedium, concat("it is taken to end in a struct of ", last->slots * kSlotSize,
                                      " bytes, as ", counted(last->witnesses, "export"),
                                      " of its kind do", last->witnesses == 1 ? "es" : ""));
  }

  bool shows_struct() const {
    const bool is_left_free = (function_.possible & input_bit(kIntegerInputs - 1)) == 0;
    if (is_left_free || (last_struct_slots_ == 0 && function_.has_stack_aggregate)) return true;
    for (unsigned i = 0; i < slots_; ++i) {
      if (slot(i).is_float && !is_stack_float(i) && !is_long_double(i)) return true;
    }
    // Two halves that do not both fit in a register go on the stack together.
    if (last_struct_slots_ != 0 && integers() == kIntegerInputs - 1 && slots_ % 2 == 0) return true;
    if (slots_ + spare_slots_ < kSmallestStructInMemory) return false;
    // One that ignores some of its stack may as well ignore registers.
    return struct_slots(0) != 0 || siblings_.reads_whole_struct(function_) ||
           (function_.reads_all_slots() && integers() <= kIntegerInputs / 2);
  }

  // With all registers taken, the start of a struct looks like scalars.
  void doubt_end_of_stack() {
    if (function_.is_declared || last_struct_slots_ + spare_slots_ != 0) return;
    const bool addresses_struct = std::ranges::any_of(function_.addressed, [&](const auto& entry) {
      const auto& [input, extent] = entry;
      // A logger takes scalars by reference.
      const bool is_logged = function_.addresses_scalars && input < function_.uses.size() &&
                             function_.uses[input].width != 0;
      return extent > kSlotSize || !(is_logged || (extent != 0 && siblings_.take_scalars()));
    });
    const bool has_precedent = siblings_.may_end_in_struct(out_.name);
    const std::string_view sign =
        function_.has_stack_aggregate  ? "it does not read its stack slot by slot"
        : addresses_struct             ? "it takes the address of an argument"
        : !function_.reads_all_slots() ? "it reads only a part of its stack"
        : has_precedent                ? "other exports take one"
                                       : "";
    if (!sign.empty())
      doubt(Confidence::kMedium, concat("a struct may go on past what is declared, since ", sign));
  }

  bool is_long_double(unsigned i) const { return i + 1 < slots_ && function_.holds_long_double(i); }
  bool is_stack_float(unsigned i) const {
    return slot(i).is_float && (declared_ & input_bit(kFirstSlot - 1)) != 0;
  }

  bool holds_only_floats() const {
    for (unsigned i = 0; i < slots_; i += is_long_double(i) ? 2 : 1) {
      if (!is_long_double(i) && !is_stack_float(i)) return false;
    }
    return spare_slots_ == 0;
  }

  // Of the struct at slot `i`, if its address shows that there is one.
  unsigned struct_slots(unsigned i) const {
    const auto found = function_.addressed.find(kFirstSlot + i);
    if (found == function_.addressed.end()) return 0;
    const unsigned slots =
        std::min<unsigned>(align_up(found->second, kSlotSize) / kSlotSize, slots_ - i);
    return slots >= kSmallestStructInMemory ? slots : 0;
  }

  void add_stack() {
    if (is_one_struct_) {
      // What is smaller would have had registers, unless just one was left.
      const bool may_be_pair = integers() == kIntegerInputs - 1 || last_struct_slots_ != 0;
      const unsigned slots =
          std::max(slots_ + spare_slots_, may_be_pair ? 0 : kSmallestStructInMemory);
      add(kFirstSlot, {TypeClass::kMemory, slots * kSlotSize}, false);
    } else {
      add_slots();
    }
    if (last_struct_slots_ != 0) {
      add(kFirstSlot + slots_, {TypeClass::kMemory, last_struct_slots_ * kSlotSize},
          function_.slots() == slots_);
    }
  }

  void add_slots() {
    for (unsigned i = 0; i < slots_;) {
      AbiType type = integer_type(slot(i));
      if (const unsigned slots = struct_slots(i)) {
        type = {TypeClass::kMemory, slots * kSlotSize};
      } else if (is_long_double(i)) {
        type = {TypeClass::kFloat, 16};
      } else if (is_stack_float(i)) {
        type = float_type(std::min<unsigned>(slot(i).width, kSlotSize));
      }
      add(kFirstSlot + i, type, false);
      i += align_up(type.size, kSlotSize) / kSlotSize;
    }
    if (spare_slots_ != 0)
      add(kFirstSlot + slots_, {TypeClass::kMemory, spare_slots_ * kSlotSize}, true);
  }

  // Zero if nothing shows it.
  unsigned result_width(std::size_t i) const {
    const Value& value = function_.results[i].value;
    unsigned width = std::max(
        value.width, function_.result_read[i] <= 8 ? function_.result_read[i] : std::uint8_t{0});
    if (is_vector(kResultRegisters[i])) {
      for_each_input(value.origins & kAllRegisters, [&](unsigned input) {
        width = std::max<unsigned>(width, function_.uses[input].width);
      });
    }
    return width;
  }

  AbiType result_type(std::size_t i) const {
    const Value& value = function_.results[i].value;
    const unsigned width = result_width(i);
    if (is_vector(kResultRegisters[i])) return float_type(width);
    if (value.has(Value::kPartial) && function_.result_read[i] <= 1) return {TypeClass::kInt, 1};
    bool is_pointer =
        value.has(Value::kPointer) || (!value.has(Value::kInteger) && value.origins == 0);
    for_each_input(value.origins & kAllRegisters, [&](unsigned input) {
      is_pointer |= integer_type(function_.uses[input]).kind == TypeClass::kPointer;
    });
    if (is_pointer && width == 8) return {TypeClass::kPointer, 8};
    return {TypeClass::kInt, width == 0 ? 8 : std::bit_ceil(std::min(width, 8U))};
  }

  bool is_result_read() const {
    return function_.result_read[0] != 0 || function_.result_read[2] != 0;
  }
  bool is_only_left_over(std::size_t i) const {
    return !is_result_read() && function_.results[i].evidence == Evidence::kLeftOver;
  }

  // Whether the `i`th result register may hold something at every exit, though it is not declared.
  bool may_be_result(std::size_t i) const {
    const Value& value = function_.results[i].value;
    if (value.has(Value::kUndefined)) return false;
    if (!value.has(Value::kUntouched)) return true;
    const Inputs allowed = function_.is_declared ? proven_ : function_.possible;
    return (input_in(i) & allowed) != 0;
  }

  static Inputs input_in(std::size_t i) {
    const auto* input = std::ranges::find(kInputRegisters, kResultRegisters[i]);
    return input_bit(input - kInputRegisters.begin()) & kAllRegisters;
  }

  // `{a + b, c}` leaves its last argument in rdx unread, and `{x * x, y}` leaves it in xmm1.
  bool could_be_last_argument(std::size_t first, std::size_t second) const {
    const Inputs input = input_in(second);
    return second == first + 1 && result_width(first) == kSlotSize && !siblings_.are_many() &&
           (function_.results[second].value.origins & input) != 0 && (proven_ & input >> 1) != 0;
  }

  // The code is the same whether the `other` register is a part of the result or not.
  void doubt_second_half(std::size_t first, std::size_t other) {
    if (!may_be_result(other)) return;
    const Value& value = function_.results[other].value;
    const std::string_view name = register_name(kResultRegisters[other]);
    bool is_argument = value.is_copy() && (value.origins & input_in(other) & proven_) != 0;
    // Two ints would share rax. A status beside a pointer is rare enough for siblings to rule out.
    if (kResultRegisters[other] == kRdx && result_width(first) <= 4)
      is_argument &= integer_type(function_.uses[2]).size == 8 && !siblings_.are_many();
    is_argument |= value.is_copy() && could_be_last_argument(first, other);
    const bool is_half =
        value.has(Value::kHalf) && function_.results[first].value.has(Value::kHalf);
    // In rdx this is so common that siblings may rule it out.
    const bool is_stored_half = value.has(Value::kStored) && other == first + 1 &&
                                result_width(first) == kSlotSize &&
                                (kResultRegisters[other] != kRdx || !siblings_.are_many());
    if (is_argument) {
      doubt(Confidence::kMedium, concat("it leaves ", name, " as it came, which may be a result"));
    } else if (is_half || is_stored_half || value.has(Value::kUnread) ||
               siblings_.return_pair(first, other)) {
      doubt(Confidence::kMedium, concat(name, " may hold a second half of its result"));
    }
  }

  void doubt_other_results(const std::vector<std::size_t>& found) {
    constexpr std::size_t kInRax = 0, kInXmm0 = 2;
    if (found.size() > 1 || !function_.returns) return;
    // What is only left over in rax does not rule out a result in xmm0.
    const bool may_be_void = found.empty() || (found[0] == kInRax && is_only_left_over(kInRax));
    if (may_be_void && may_be_result(kInXmm0)) {
      return doubt(Confidence::kMedium,
                   function_.results[kInXmm0].value.has(Value::kSpent)
                       ? "what it leaves in xmm0 may be a result"
                       : "it leaves xmm0 as it came, which may be an argument that it returns");
    }
    if (found.empty()) return;
    if (found[0] == kInXmm0 && result_width(kInXmm0) == 0 &&
        function_.results[kInXmm0].evidence != Evidence::kOpaque)
      doubt(Confidence::kMedium, "nothing shows how many bytes of xmm0 its result has");
    if (out_.convention == Convention::kSystemV) doubt_second_half(found[0], found[0] + 1);
    doubt_second_half(found[0], found[0] == kInRax ? kInXmm0 : kInRax);
  }

  void describe_result() {
    if (function_.x87_results != 0) return set_x87_result(out_, function_.x87_results);
    // A caller that reads a register settles it.
    const auto& read = function_.result_read;
    const bool is_read = is_result_read();
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < kResultRegisters.size(); ++i) {
      const Evidence evidence = function_.results[i].evidence;
      const bool is_second = i % 2 == 1;
      const bool follows_first = !found.empty() && found.back() + 1 == i;
      const bool is_shown = read[i] != 0 && !function_.results[i].value.has(Value::kUntouched);
      if ((is_shown ||
           evidence > (is_read && !is_second ? Evidence::kInherited : Evidence::kNone)) &&
          (!is_second || follows_first) && found.size() < 2)
        found.push_back(i);
    }
    if (out_.convention == Convention::kMicrosoft && found.size() > 1) {
      if (found[1] != found[0] + 1) doubt(Confidence::kMedium, "its result may be in xmm0 instead");
      found.pop_back();  // this convention returns a pair through memory
    }
    for (const std::size_t i : found)
      out_.return_locations.emplace_back(register_name(kResultRegisters[i]));

    doubt_other_results(found);

    if (found.empty()) {
      out_.returns = {TypeClass::kVoid, 0};
      if (!function_.returns) doubt(Confidence::kMedium, "no path through it returns");
      return;
    }
    const Evidence evidence = function_.results[found[0]].evidence;
    if (!is_read && evidence == Evidence::kOpaque) {
      out_.returns = {TypeClass::kUnknown, static_cast<std::uint32_t>(8 * found.size())};
      if (out_.confidence != Confidence::kUnknown)
        doubt(Confidence::kLow, "its result, if it has one, comes from code that cannot be seen");
      return;
    }
    out_.returns = result_type(found[0]);
    if (found.size() == 2) out_.returns = {found[0] == 0 ? TypeClass::kInt : TypeClass::kFloat, 16};
    if (is_only_left_over(found[0]))
      doubt(Confidence::kMedium,
            "it may return nothing: its result has also served another purpose");
  }

  const Summary& function_;
  const Siblings& siblings_;
  Prototype& out_;
  Inputs proven_;
  Inputs declared_ = 0;
  unsigned slots_;  // before the struct that siblings show
  unsigned last_struct_slots_ = 0;
  unsigned spare_slots_ = 0;
  bool is_one_struct_ = false;
};

}  // namespace

std::string_view register_name(Register r) {
  constexpr std::array<std::string_view, kXmm0 + kVectorInputs> kNames = {
      "rax", "rcx", "rdx", "rbx", "rsp",  "rbp",  "rsi",  "rdi",  "r8",   "r9",   "r10",  "r11",
      "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7"};
  return kNames.at(r);
}

std::string location_of(unsigned input) {
  return input < kFirstSlot ? std::string(register_name(kInputRegisters[input]))
                            : concat("stack+", (input - kFirstSlot) * kSlotSize);
}

void add_doubt(Prototype& prototype, Confidence at_most, std::string why) {
  prototype.confidence = std::min(prototype.confidence, at_most);
  prototype.doubts.push_back(std::move(why));
}

void set_x87_result(Prototype& prototype, unsigned registers) {
  prototype.returns = {TypeClass::kFloat, 16 * registers};
  prototype.return_locations = {"st0", "st1"};
  prototype.return_locations.resize(registers);
}

Convention choose_convention(const Summary& function, const Siblings& siblings,
                             Prototype& prototype) {
  if (function.microsoft == Microsoft::kSure) return Convention::kMicrosoft;
  if (siblings.is_microsoft(function)) {
    add_doubt(prototype, Confidence::kMedium,
              "it is taken to be ms_abi, as other exports are, but may ignore its first arguments");
    return Convention::kMicrosoft;
  }
  if (function.microsoft == Microsoft::kLikely) {
    add_doubt(prototype, Confidence::kLow, "it ignores its first arguments, or else is ms_abi");
  } else if (function.microsoft == Microsoft::kPossible && siblings.use_microsoft()) {
    add_doubt(prototype, Confidence::kMedium, "it may be ms_abi, as other exports are");
  }
  return Convention::kSystemV;
}

void describe(const Summary& function, const Siblings& siblings, Prototype& prototype) {
  Describer(function, siblings, prototype).run();
}

}  // namespace unkern::prototypes
