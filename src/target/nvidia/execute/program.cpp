#include "target/nvidia/execute/program.h"

#include <set>

#include "ir/target.h"
#include "support/fail.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/execute/atomics.h"
#include "target/nvidia/execute/driver_bank.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/warp.h"
#include "target/source_lines.h"
#include "text/operands.h"

namespace unkern::execute {
namespace {

constexpr unsigned kWordSize = 16;

constexpr std::uint32_t kLowHalves[] = {0x37, 0x38, 0x70};
constexpr std::uint32_t kHighHalves[] = {0x39, 0x71};
constexpr std::uint32_t kYieldPatches[] = {0x44, 0x45};

std::vector<elf::Relocation> relocations_of(const nvidia::EditableCubin& cubin,
                                            std::size_t kernel) {
  std::vector<elf::Relocation> all;
  for (const std::size_t section : {cubin.kernels[kernel].rel, cubin.kernels[kernel].rela}) {
    if (section != 0)
      std::ranges::copy(cubin.elf.sections[section].relocations(), std::back_inserter(all));
  }
  std::erase_if(all,
                [](const auto& one) { return std::ranges::count(kYieldPatches, one.type) != 0; });
  return all;
}

u64 relocated_value(const LinkedModule& linked, const elf::Relocation& relocation) {
  const auto symbol = linked.address_of(relocation.symbol);
  Decoder::require(symbol.has_value());
  const u64 address = *symbol + relocation.addend;
  if (std::ranges::count(kLowHalves, relocation.type) != 0) return static_cast<u32>(address);
  if (std::ranges::count(kHighHalves, relocation.type) != 0) return address >> 32;
  Decoder::require(nvidia::is_call(relocation.type));
  return address;
}

std::string form_of(std::string_view text) { return std::string(take_operation(text)); }

/// The offsets of the instructions that stand for atomics of 16 bits.
std::set<u32> half_atomics_of(const nvidia::EditableCubin& cubin, std::size_t function) {
  constexpr u8 kHalfAtomics = 0x2e;  // pairs of an offset and a register
  std::set<u32> offsets;
  cubin.for_each_attribute_of(function, [&](const nvidia::Attribute& attribute) {
    for (std::size_t at = 0; attribute.id == kHalfAtomics && at < attribute.value.size(); at += 8)
      offsets.insert(read_at<u32>(attribute.value, at, "offset"));
  });
  return offsets;
}

}  // namespace

Program::Program(const LinkedModule& in, const Kernel& of, ir::Target& target, bool counts)
    : linked(in), kernel(of), sm(in.cubin.sm) {
  // Each function ends in one more operation, for code that runs off its end.
  std::size_t size = 0;
  for (const std::size_t function : reachable_functions()) {
    const bool is_builtin = function >= linked.cubin.kernels.size();
    const std::size_t bytes = is_builtin ? kWordSize : linked.cubin.code_of(function).size();
    if (bytes >> kFunctionBits != 0) fail(quote_name(name_of(function)), " is too large to run");
    functions_[function] = {size, bytes / kWordSize};
    size += bytes / kWordSize + 1;
  }
  operations.assign(size, {{}, Action::scalar([](Warp&, Mask mask) {
                             trap(Cause::kIllegal, first_lane(mask), "runs off its code");
                           })});
  origins.resize(size);
  for (const auto& [function, extent] : functions_) {
    for (std::size_t i = 0; i <= extent.count; ++i)
      origins[extent.first + i] = {function, static_cast<u32>(i * kWordSize)};
    if (function < linked.cubin.kernels.size()) {
      decode_function(function, target);
    } else if (const auto action = builtin(name_of(function), *this)) {
      operations[extent.first] = {{}, *action};
    } else {
      operations[extent.first] = stopping_at(printable(name_of(function)));
    }
  }
  add_watches(*this, counts);
}

// A call by pointer may reach whatever has its address in data.
std::vector<std::size_t> Program::reachable_functions() const {
  const nvidia::EditableCubin& cubin = linked.cubin;
  std::vector<std::size_t> found = {kernel.number - 1};
  std::set<std::size_t> seen(found.begin(), found.end());
  const auto add = [&](std::optional<std::size_t> function) {
    if (function && (*function >= cubin.kernels.size() || !cubin.is_entry(*function)) &&
        seen.insert(*function).second)
      found.push_back(*function);
  };
  std::ranges::for_each(linked.functions_in_data(), add);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] >= cubin.kernels.size()) continue;
    for (const elf::Relocation& one : relocations_of(cubin, found[i]))
      add(linked.function_of(one.symbol));
  }
  return found;
}

Operation Program::stopping_at(std::string form) {
  if (std::ranges::count(not_implemented, form) == 0) not_implemented.push_back(form);
  const auto kept = std::make_shared<const std::string>(std::move(form));
  keep(kept);
  return {{}, Action::scalar([name = kept.get()](Warp&, Mask mask) {
            trap(Cause::kNotImplemented, first_lane(mask), "comes to ", *name,
                 ", which is not implemented in this form");
          })};
}

void Program::decode_function(std::size_t function, ir::Target& target) {
  ir::Function lifted = target.lift({linked.module, linked.module.kernels()[function]});
  const Extent extent = functions_.at(function);
  std::map<u64, elf::Relocation> relocations;
  for (const elf::Relocation& one : relocations_of(linked.cubin, function))
    relocations[one.offset] = one;
  const std::set<u32> half_atomics = half_atomics_of(linked.cubin, function);

  for (ir::Index i = 0; i < std::min(lifted.instructions.size(), extent.count); ++i) {
    ir::Instruction& instruction = lifted.instructions[i];
    instruction.is_relocated = relocations.contains(instruction.offset);
    Origin& origin = origins[extent.first + i];
    origin.cycles = instruction.cycles;
    origin.waits = instruction.waits;
    origin.text = target.text_of(lifted, i);
    Predicate guard;
    try {
      const auto relocation = relocations.find(instruction.offset);
      Decoder decoder(*this, function, instruction,
                      parse_parts(target.vendor.syntax(), origin.text),
                      relocation != relocations.end()
                          ? std::optional(relocated_value(linked, relocation->second))
                          : std::nullopt);
      guard = decoder.guard();
      std::optional<Decoder> again;
      if (half_atomics.contains(instruction.offset)) again.emplace(decoder);
      Operation& operation = operations[extent.first + i] = decode(decoder);
      if (again) operation.action = allow_last_half(*again, operation.action);
    } catch (const NotImplemented&) {
      operations[extent.first + i] = {guard, stopping_at(form_of(origin.text)).action};
    }
  }

  const auto name = [&](ir::Index index) {
    const ir::Instruction& instruction = lifted.instructions[index];
    return concat("the ", instruction.opcode->mnemonic, " at ", Hex{instruction.offset});
  };
  for (ir::Finding& finding : target.find_hazards(lifted, {name}).findings) {
    const ir::Instruction& earlier = lifted.instructions[finding.other];
    const bool is_source = finding.kind == "source-overwritten" && earlier.source_signals != 0;
    const unsigned scoreboard =
        std::countr_zero(is_source ? earlier.source_signals : earlier.result_signals);
    hazards.push_back({extent.first + finding.other, extent.first + finding.index, finding.kind,
                       std::move(finding.message), scoreboard});
  }
}

const Operation* Program::operation_at(u64 address) const {
  const u64 place = address - address_of(0);
  const u64 offset = place & ((1 << kFunctionBits) - 1);
  const auto found = functions_.find(place >> kFunctionBits);
  if (found == functions_.end() || offset % kWordSize != 0 ||
      offset / kWordSize > found->second.count)
    return nullptr;
  return &operations[found->second.first + offset / kWordSize];
}

std::string_view Program::name_of(std::size_t function) const {
  const std::size_t own = linked.cubin.kernels.size();
  return function < own ? linked.cubin.name_of(function)
                        : linked.cubin.elf.symbols[function - own].name;
}

std::string Program::describe(const Operation* operation) const {
  const Origin& origin = origins[index_of(operation)];
  if (origin.function >= linked.cubin.kernels.size()) return quote_name(name_of(origin.function));
  const Kernel& own = linked.module.kernels()[origin.function];
  std::string text =
      concat("`", origin.text.empty() ? "the end" : origin.text, "` at ", Hex{origin.offset});
  if (own.number != kernel.number) put(text, " of ", quote_name(own.name));
  try {
    const std::string line = target::SourceLines(linked.module).at(own, origin.offset);
    if (!line.empty()) put(text, " (", line, ")");
  } catch (const Error&) {
    // A broken line table must not hide the fault that is being described.
  }
  return text;
}

In<> Program::constant(std::span<const u32> words) {
  const auto [known, is_new] =
      constant_rows_.try_emplace({words.begin(), words.end()}, constants.size());
  for (const u32 word : is_new ? words : words.first(0)) constants.emplace_back().fill(word);
  return {known->second, true};
}

In<> Program::bank_words(unsigned bank, u32 offset, unsigned count) {
  for (unsigned i = 0; i < count; ++i)
    Decoder::require(offset % 4 == 0 && (bank != 0 || is_known_word(sm, offset + 4 * i)));
  const auto [known, is_new] = bank_rows_.try_emplace({bank, offset, count}, constants.size());
  for (unsigned i = 0; is_new && i < count; ++i) {
    bank_words_used.push_back({static_cast<u32>(constants.size()), bank, offset + 4 * i});
    constants.emplace_back();
  }
  return {known->second, true};
}

void Program::use_rows(u32 first, unsigned count) {
  Decoder::require(first >= kGeneralRows || first + count <= kBarrierRows);
  u32& end = first < kGeneralRows ? uniform_rows : rows;
  end = std::max(end, first + count);
}

unsigned Program::approximation(std::string name) {
  const unsigned place = std::ranges::find(approximations, name) - approximations.begin();
  if (place == approximations.size()) approximations.push_back(std::move(name));
  return place;
}

}  // namespace unkern::execute
