#include "prototypes/passing.h"

#include "base/text.h"
#include "prototypes/signature.h"

namespace unkern::prototypes {
namespace {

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

}  // namespace

void Placer::add(unsigned input, AbiType type, std::string name, bool is_spare) {
  parameters_[input] = {type, std::move(name), location_of(input), is_spare};
}

void Placer::place_result(const Passing& result) {
  if (result.is_in_memory) {
    returns_ = {AbiType::Class::kMemory, static_cast<std::uint32_t>(result.size)};
    return_locations_ = {"rax"};
    return add(integers_++, {AbiType::Class::kPointer, 8}, "result");
  }
  if (result.is_x87 || result.is_whole_vector) {
    returns_ = result.type;
    return_locations_ = {result.is_x87 ? "st0" : "xmm0"};
    return;
  }
  const unsigned integers = parts_of(result, Passing::kInteger);
  const unsigned vectors = parts_of(result, Passing::kVector);
  for (unsigned i = 0; i < integers; ++i)
    return_locations_.emplace_back(register_name(kResultRegisters[i]));
  for (unsigned i = 0; i < vectors; ++i)
    return_locations_.emplace_back(register_name(kResultRegisters[2 + i]));
  if (integers + vectors == 1)
    returns_ = type_of_part(result, result.parts[0] == Passing::kEmpty ? 1 : 0);
  if (integers + vectors == 2)
    returns_ = {integers != 0 ? AbiType::Class::kInt : AbiType::Class::kFloat, 16};
}

void Placer::place(const Passing& parameter, std::string_view name) {
  const unsigned integers = parts_of(parameter, Passing::kInteger);
  const unsigned vectors = parts_of(parameter, Passing::kVector);
  if (parameter.is_in_memory || parameter.is_x87 || integers_ + integers > kIntegerInputs ||
      vectors_ + vectors > kVectorInputs)
    return place_on_stack(parameter, name);
  for (unsigned i = 0; i < (parameter.is_whole_vector ? 1 : 2); ++i) {
    if (parameter.parts[i] == Passing::kEmpty) continue;
    add(parameter.parts[i] == Passing::kInteger ? integers_++ : kFirstVector + vectors_++,
        type_of_part(parameter, i),
        integers + vectors == 1 || name.empty() ? std::string(name) : base::concat(name, "_", i));
  }
}

// What is declared must land on the stack too: a long double and a large struct always do, and a
// scalar if the registers of its kind are taken.
void Placer::place_on_stack(const Passing& parameter, std::string_view name) {
  const unsigned slots = base::align_up(parameter.size, kSlotSize) / kSlotSize;
  const auto add_slot = [&](AbiType type, std::string_view as) {
    (type.kind == AbiType::Class::kFloat ? needs_all_vectors_ : needs_all_integers_) = true;
    add(kFirstSlot + slots_++, type, std::string(as));
  };
  const bool is_long_double = parameter.is_x87 && !parameter.is_in_memory;
  if (parameter.alignment == 16 && slots_ % 2 != 0) {
    if (is_long_double) {
      ++slots_;
    } else {
      add_slot({AbiType::Class::kInt, 8}, "padding");
    }
  }
  if (is_long_double || slots > 2) {
    add(kFirstSlot + slots_,
        is_long_double ? parameter.type : AbiType{AbiType::Class::kMemory, slots * kSlotSize},
        std::string(name));
    slots_ += slots;
    return;
  }
  for (unsigned i = 0; i < slots; ++i) {
    add_slot(
        parameter.is_whole_vector ? AbiType{AbiType::Class::kFloat, 8} : type_of_part(parameter, i),
        slots == 1 || name.empty() ? std::string(name) : base::concat(name, "_", i));
  }
}

bool Placer::finish(bool is_variadic, Prototype& prototype) {
  // Without types, as from -g1, every function seems to take nothing and to return nothing.
  if (parameters_.empty() && returns_.kind == AbiType::Class::kVoid) return false;
  while (needs_all_integers_ && integers_ < kIntegerInputs)
    add(integers_++, {AbiType::Class::kInt, 8}, "", true);
  while (needs_all_vectors_ && vectors_ < kVectorInputs)
    add(kFirstVector + vectors_++, {AbiType::Class::kFloat, 8}, "", true);
  prototype.parameters.clear();
  for (auto& [input, parameter] : parameters_) prototype.parameters.push_back(std::move(parameter));
  prototype.returns = returns_;
  prototype.return_locations = std::move(return_locations_);
  prototype.is_variadic = is_variadic;
  prototype.confidence = Confidence::kHigh;
  prototype.doubts.clear();
  return true;
}

}  // namespace unkern::prototypes
