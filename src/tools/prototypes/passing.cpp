#include "tools/prototypes/passing.h"

#include "support/text.h"
#include "tools/prototypes/signature.h"

namespace unkern::prototypes {
namespace {

constexpr AbiType kAddressType = {AbiType::Class::kPointer, 8};

unsigned parts_of(const Passing& passing, Passing::Part kind) {
  return passing.is_whole_vector ? unsigned{kind == Passing::kVector}
                                 : std::ranges::count(passing.parts, kind);
}

// Of the `index`th eight bytes.
AbiType type_of_part(const Passing& passing, unsigned index) {
  if (passing.type.kind != AbiType::Class::kMemory &&
      (passing.size <= 8 || passing.is_whole_vector))
    return passing.type;
  const std::uint32_t size = std::bit_ceil(std::min<std::uint64_t>(passing.size - 8 * index, 8));
  return {passing.parts[index] == Passing::kVector ? AbiType::Class::kFloat : AbiType::Class::kInt,
          size};
}

// A signature under one convention.
class Placement {
 public:
  Placement(const Signature& signature, Convention convention, const Summary& code)
      : code_(code), is_from_gcc_(signature.is_from_gcc) {
    out_.confidence = Confidence::kHigh;
    out_.returns = {AbiType::Class::kVoid, 0};
    out_.is_variadic = signature.is_variadic;
    out_.convention = convention;
    if (convention == Convention::kMicrosoft) {
      if (signature.result) place_microsoft_result(*signature.result);
      for (const auto& [passing, name] : signature.parameters) place_microsoft(passing, name);
      // Clang 14 leaves out a parameter that goes by reference and is not used.
      distrust_clang_if(!explains_microsoft_reads());
    } else {
      if (signature.result) place_result(*signature.result);
      for (const auto& [passing, name] : signature.parameters) place(passing, name);
    }
    for (auto& [input, parameter] : parameters_) out_.parameters.push_back(std::move(parameter));
  }

  bool is_certain() const { return is_certain_; }
  /// Whether it has all the registers that the code reads.
  bool covers_code() const { return (code_.registers_read() & ~registers_) == 0; }
  Prototype& prototype() { return out_; }

 private:
  void add(unsigned input, AbiType type, std::string_view name) {
    const unsigned order = out_.convention == Convention::kMicrosoft ? parameters_.size() : input;
    parameters_[order] = {type, std::string(name), location_of(input)};
    registers_ |= input_bit(input);
  }

  void return_in(std::string_view location, AbiType type) {
    out_.returns = type;
    out_.return_locations = {std::string(location)};
  }

  void return_in_memory(const Passing& result, unsigned input) {
    return_in("rax", {AbiType::Class::kMemory, static_cast<std::uint32_t>(result.size)});
    add(input, kAddressType, "result");
  }

  // Older releases of clang depart from the psABI for __int128 and __float128.
  void distrust_clang_if(bool is_affected) { is_certain_ &= is_from_gcc_ || !is_affected; }

  void place_result(const Passing& result) {
    distrust_clang_if(result.has_float128 && result.is_wrapped);
    if (result.is_x87 || result.is_complex_x87) return set_x87_result(out_, result.size / 16);
    if (result.is_in_memory) return return_in_memory(result, integers_++);
    if (result.is_whole_vector) return return_in("xmm0", result.type);
    const unsigned integers = parts_of(result, Passing::kInteger);
    const unsigned vectors = parts_of(result, Passing::kVector);
    for (unsigned i = 0; i < integers; ++i)
      out_.return_locations.emplace_back(register_name(kResultRegisters[i]));
    for (unsigned i = 0; i < vectors; ++i)
      out_.return_locations.emplace_back(register_name(kResultRegisters[2 + i]));
    if (integers + vectors == 1)
      out_.returns = type_of_part(result, result.parts[0] == Passing::kEmpty ? 1 : 0);
    if (integers + vectors == 2)
      out_.returns = {integers != 0 ? AbiType::Class::kInt : AbiType::Class::kFloat, 16};
  }

  void place(const Passing& parameter, std::string_view name) {
    const unsigned integers = parts_of(parameter, Passing::kInteger);
    const unsigned vectors = parts_of(parameter, Passing::kVector);
    distrust_clang_if(parameter.has_float128 && parameter.is_wrapped);
    if (parameter.is_in_memory || parameter.is_x87) return place_on_stack(parameter, name);
    has_float128_ |= parameter.has_float128;
    if (integers_ + integers > kIntegerInputs || vectors_ + vectors > kVectorInputs) {
      distrust_clang_if((has_float128_ && vectors != 0) ||
                        (parameter.type.kind == AbiType::Class::kInt && integers == 2));
      return place_on_stack(parameter, name);
    }
    for (unsigned i = 0; i < (parameter.is_whole_vector ? 1 : 2); ++i) {
      if (parameter.parts[i] == Passing::kEmpty) continue;
      add(parameter.parts[i] == Passing::kInteger ? integers_++ : kFirstVector + vectors_++,
          type_of_part(parameter, i),
          integers + vectors == 1 || name.empty() ? std::string(name) : concat(name, "_", i));
    }
  }

  // What is declared must land on the stack too. A scalar does, since its registers are taken.
  void place_on_stack(const Passing& parameter, std::string_view name) {
    const std::uint32_t alignment = std::max<std::uint64_t>(parameter.alignment, kSlotSize);
    const std::uint32_t size = align_up(parameter.size, alignment);
    // A packed struct whose members all happen to be aligned looks like any other.
    for (; slots_ * kSlotSize % alignment != 0; ++slots_)
      is_certain_ &= slots_ >= code_.slots() || !is_used(code_.slot(slots_));
    const bool is_scalar = parameter.type.kind != AbiType::Class::kMemory &&
                           (size == kSlotSize || (parameter.is_x87 && alignment == 16));
    if (size != 0) {
      add(kFirstSlot + slots_,
          is_scalar ? parameter.type : AbiType{AbiType::Class::kMemory, size, alignment}, name);
    }
    slots_ += size / kSlotSize;
    is_certain_ &= slots_ <= kMostSlots;
  }

  static bool is_used(const Use& use) { return use.width != 0 || use.is_float; }

  // Nothing if it goes by reference.
  std::optional<AbiType> microsoft_type(const Passing& passing) {
    // Microsoft's compiler has none of these, and the others have each made their own choice.
    is_certain_ &= passing.size != 0 && !passing.is_short_vector;
    if (passing.size > 8 || !std::has_single_bit(passing.size)) return {};
    if (passing.type.kind != AbiType::Class::kMemory) return passing.type;
    return AbiType{AbiType::Class::kInt, static_cast<std::uint32_t>(passing.size)};
  }

  void place_microsoft_result(const Passing& result) {
    const bool is_long_scalar =
        result.size == 16 && result.type.kind != AbiType::Class::kMemory && !result.is_wrapped;
    is_certain_ &= !is_long_scalar || (!result.is_x87 && !result.has_float128);
    if (is_long_scalar) return return_in("xmm0", {AbiType::Class::kFloat, 16});
    const auto type = microsoft_type(result);
    if (!type) return return_in_memory(result, microsoft::input_at(0, false));
    return_in(type->kind == AbiType::Class::kFloat ? "xmm0" : "rax", *type);
  }

  void place_microsoft(const Passing& parameter, std::string_view name) {
    distrust_clang_if(parameter.has_float128 && !parameter.is_wrapped);
    const AbiType type = microsoft_type(parameter).value_or(kAddressType);
    add(microsoft::input_at(parameters_.size(), type.kind == AbiType::Class::kFloat), type, name);
  }

  bool explains_microsoft_reads() const {
    for (const auto& [position, parameter] : parameters_) {
      const unsigned input =
          microsoft::input_at(position, parameter.type.kind == AbiType::Class::kFloat);
      if (input < code_.uses.size() && code_.uses[input].width > std::max(parameter.type.size, 4U))
        return false;
    }
    return covers_code() &&
           (out_.is_variadic ||
            code_.slots() <= std::max<std::size_t>(parameters_.size(), microsoft::kHomeSlots));
  }

  const Summary& code_;
  bool is_from_gcc_;
  Prototype out_;
  std::map<unsigned, AbiParameter> parameters_;  // in the order of their declaration
  Inputs registers_ = 0;
  unsigned integers_ = 0;
  unsigned vectors_ = 0;
  unsigned slots_ = 0;
  bool has_float128_ = false;
  bool is_certain_ = true;
};

// Where the debug information is silent, the signature may fit the code in only one way.
std::optional<Convention> fitting_convention(const Signature& signature, const Summary& code) {
  if (signature.is_from_gcc && code.microsoft == Summary::Microsoft::kSure)
    return Convention::kMicrosoft;
  if (signature.convention || code.microsoft != Summary::Microsoft::kLikely)
    return signature.convention;
  const bool fits_system_v = Placement(signature, Convention::kSystemV, code).covers_code();
  const Placement microsoft(signature, Convention::kMicrosoft, code);
  if (!microsoft.is_certain() || fits_system_v == microsoft.covers_code()) return {};
  return fits_system_v ? Convention::kSystemV : Convention::kMicrosoft;
}

}  // namespace

bool place(const Signature& signature, const Summary& code, const Siblings& siblings,
           Prototype& prototype) {
  Prototype doubted{.confidence = Confidence::kHigh};
  const auto fitting = fitting_convention(signature, code);
  Placement placement(signature, fitting ? *fitting : choose_convention(code, siblings, doubted),
                      code);
  if (!placement.is_certain()) return false;
  Prototype& placed = placement.prototype();
  static_cast<Export&>(placed) = prototype;
  placed.confidence = doubted.confidence;
  placed.doubts = std::move(doubted.doubts);
  prototype = std::move(placed);
  return true;
}

}  // namespace unkern::prototypes
