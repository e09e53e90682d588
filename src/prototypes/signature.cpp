#include "prototypes/signature.h"

#include "base/text.h"

namespace unkern::prototypes {
namespace {

using Evidence = Result::Evidence;
using TypeClass = AbiType::Class;

// How much of the stack is declared where its end cannot be seen.
constexpr unsigned kSpareSlots = 32;
// A smaller struct goes in registers, if there are any left.
constexpr unsigned kSmallestStructInMemory = 3;

AbiType integer_type(const Use& use) {
  const std::uint32_t size = use.width == 0 ? 8 : std::bit_ceil(std::min<unsigned>(use.width, 8));
  // A pointer to device memory is only ever handed on, but a count is soon compared or multiplied.
  const bool is_pointer = size == 8 && use.is_read && use.pointer <= use.integer;
  return {is_pointer ? TypeClass::kPointer : TypeClass::kInt, size};
}

AbiType float_type(unsigned width) {
  return {TypeClass::kFloat, width == 0 ? 8 : std::bit_ceil(std::clamp(width, 4U, 16U))};
}

class Describer {
 public:
  Describer(const Summary& function, Prototype& prototype)
      : function_(function), out_(prototype), slots_(function.slots()) {
    for (unsigned i = 0; i < kFirstSlot; ++i) {
      if (function.uses[i].is_read) proven_ |= input_bit(i);
      if (function.uses[i].is_possible) declared_ |= input_bit(i) & function.possible;
    }
    proven_ = with_earlier(proven_);
    declared_ = with_earlier(declared_ | proven_);
  }

  void run() {
    out_.confidence = Confidence::kHigh;
    out_.is_variadic = function_.is_variadic;
    note_doubts();
    plan_stack();
    for_each_input(declared_, [&](unsigned input) {
      const Use& use = function_.uses[input];
      add(input, input < kFirstVector ? integer_type(use) : float_type(use.width),
          (proven_ & input_bit(input)) == 0);
    });
    add_stack();
    describe_result();
  }

 private:
  void doubt(Confidence at_most, std::string why) {
    out_.confidence = std::min(out_.confidence, at_most);
    out_.doubts.push_back(std::move(why));
  }

  unsigned integers() const { return std::popcount(declared_ & kIntegerRegisters); }
  const Use& slot(unsigned i) const { return function_.uses[kFirstSlot + i]; }

  void add(unsigned input, AbiType type, bool is_spare) {
    const auto name = function_.names.find(input);
    out_.parameters.push_back(
        {type, name == function_.names.end() ? "" : name->second, location_of(input), is_spare});
  }

  void note_doubts() {
    if (function_.status != Summary::Status::kTraced) {
      doubt(Confidence::kUnknown,
            base::concat("it cannot be analysed: ", function_.failure.empty()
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
    if (function_.has_blind_jump)
      doubt(Confidence::kMedium, "the targets of a jump had to be inferred");
    if (function_.has_wide_vectors)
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
    if (slots_ + spare_slots_ == 0 || integers() == kIntegerInputs || holds_only_floats()) return;
    // One that ignores some of its stack may as well ignore registers.
    const bool reads_all =
        std::ranges::all_of(std::span(function_.uses).subspan(kFirstSlot), &Use::is_read);
    const bool looks_like_struct = function_.has_stack_aggregate || struct_slots(0) != 0 ||
                                   (reads_all && integers() <= kIntegerInputs / 2);
    is_one_struct_ = looks_like_struct && slots_ + spare_slots_ >= kSmallestStructInMemory;
    if (is_one_struct_) {
      doubt(Confidence::kMedium, "its struct may be several, or longer than the part that is read");
    } else {
      declared_ |= kIntegerRegisters;
      doubt(Confidence::kMedium, "it reads the stack but not all integer registers");
    }
  }

  bool is_long_double(unsigned i) const {
    return slot(i).is_float && slot(i).width == 16 && i % 2 == 0 && i + 1 < slots_;
  }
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
        std::min<unsigned>(base::align_up(found->second, kSlotSize) / kSlotSize, slots_ - i);
    return slots >= kSmallestStructInMemory ? slots : 0;
  }

  void add_stack() {
    if (is_one_struct_)
      return add(kFirstSlot, {TypeClass::kMemory, (slots_ + spare_slots_) * kSlotSize}, false);
    for (unsigned i = 0; i < slots_;) {
      AbiType type = integer_type(slot(i));
      if (const unsigned slots = struct_slots(i)) {
        type = {TypeClass::kMemory, slots * kSlotSize};
        if (i + slots == slots_)
          doubt(Confidence::kMedium, "its struct may be longer than the part that is read");
      } else if (is_long_double(i)) {
        type = {TypeClass::kFloat, 16};
      } else if (is_stack_float(i)) {
        type = float_type(std::min<unsigned>(slot(i).width, kSlotSize));
      }
      add(kFirstSlot + i, type, false);
      i += base::align_up(type.size, kSlotSize) / kSlotSize;
    }
    if (spare_slots_ != 0)
      add(kFirstSlot + slots_, {TypeClass::kMemory, spare_slots_ * kSlotSize}, true);
  }

  AbiType result_type(std::size_t i) const {
    const Value& value = function_.results[i].value;
    const unsigned width = std::max(
        value.width, function_.result_read[i] <= 8 ? function_.result_read[i] : std::uint8_t{0});
    if (is_vector(kResultRegisters[i])) {
      unsigned widest = width;
      for_each_input(value.origins & kAllRegisters, [&](unsigned input) {
        widest = std::max<unsigned>(widest, function_.uses[input].width);
      });
      return float_type(widest);
    }
    if (value.has(Value::kPartial) && function_.result_read[i] <= 1) return {TypeClass::kInt, 1};
    bool is_pointer =
        value.has(Value::kPointer) || (!value.has(Value::kInteger) && value.origins == 0);
    for_each_input(value.origins & kAllRegisters, [&](unsigned input) {
      is_pointer |= integer_type(function_.uses[input]).kind == TypeClass::kPointer;
    });
    if (is_pointer && width == 8) return {TypeClass::kPointer, 8};
    return {TypeClass::kInt, width == 0 ? 8 : std::bit_ceil(std::min(width, 8U))};
  }

  // The code is the same whether these are results or not.
  void doubt_other_results(const std::vector<std::size_t>& found) {
    if (found.size() > 1 || !function_.returns) return;
    const auto& [rax, rdx, xmm0, xmm1] = function_.results;
    const bool is_float = !found.empty() && is_vector(kResultRegisters[found[0]]);
    const Value& next = (is_float ? xmm1 : xmm0).value;
    const unsigned input = kFirstVector + (is_float ? 1 : 0);
    if ((proven_ & input_bit(input)) != 0 && next.is_copy() && next.origins == input_bit(input) &&
        !next.has(Value::kUndefined))
      doubt(Confidence::kMedium,
            base::concat("it leaves ", location_of(input), " as it came, which may be a result"));
    if (!found.empty() && !is_float && rax.value.has(Value::kHalf) && rdx.value.has(Value::kHalf))
      doubt(Confidence::kMedium, "rdx may hold a second half of its result");
  }

  void describe_result() {
    if (function_.returns_x87) {
      out_.returns = {TypeClass::kFloat, 16};
      out_.return_locations = {"st0"};
      return;
    }
    // A caller that reads a register settles it.
    const auto& read = function_.result_read;
    const bool is_read = read[0] != 0 || read[2] != 0;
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
    if (!is_read && evidence == Evidence::kLeftOver)
      doubt(Confidence::kMedium,
            "it may return nothing: its result has also served another purpose");
  }

  const Summary& function_;
  Prototype& out_;
  Inputs proven_ = 0;
  Inputs declared_ = 0;
  unsigned slots_;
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
                            : base::concat("stack+", (input - kFirstSlot) * kSlotSize);
}

void describe(const Summary& function, Prototype& prototype) {
  Describer(function, prototype).run();
}

}  // namespace unkern::prototypes
