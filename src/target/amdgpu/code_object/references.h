// The code addresses that a function's instructions hold.
#pragma once

#include "target/amdgpu/code_object/code_object.h"
#include "target/amdgpu/gcn/decoder.h"

namespace unkern::amdgpu {

/// Bytes of an instruction that hold a distance, or half of one. Offsets count from the start of
/// the function.
struct Field {
  enum class Kind : std::uint8_t { kBranch, kLow, kHigh, kWhole };

  Kind kind;
  std::uint64_t offset;
  std::uint64_t from;       // what the distance counts from
  bool is_negated = false;  // since the code subtracts it

  /// What it holds for that target, before that is cut to size.
  std::uint64_t distance_to(std::uint64_t target) const {
    return is_negated ? from - target : target - from;
  }
  /// Puts the distance to `target` into the code. False if it does not fit.
  [[nodiscard]] bool write(std::span<std::uint8_t> code, std::uint64_t target) const;
};

struct Reference {
  std::uint64_t instruction;
  Field field;
  std::uint64_t target;  // it may lie before the function, or behind it
};

/// Something that may be a code address, and is not understood.
struct Doubt {
  std::uint64_t offset;
  std::string_view reason;
};

/// An address that the code puts into two registers. Each half is the result of one instruction.
struct MadeAddress {
  std::uint64_t low;
  std::uint64_t high;
  std::optional<std::uint64_t> target;  // if it is an instruction of this function
  bool is_long_branch = false;          // a jump takes it at once, and nothing else has read it
};

struct References {
  std::vector<Reference> list;  // by offset
  /// Literals that are added to the program counter, but that a label would not give back.
  std::vector<Reference> misfits;
  std::vector<MadeAddress> addresses;
  /// For each long branch, local call and return from one that is known to stay in the function.
  std::map<std::uint64_t, std::vector<std::uint64_t>> jump_targets;
  std::optional<Doubt> doubt;        // the first
  bool may_lead_out = false;         // some doubt may be about a place outside the function
  std::vector<std::uint8_t> starts;  // for each word, the size of what starts there, or 0

  bool is_start(std::uint64_t offset) const {
    return offset % 4 == 0 && offset / 4 < starts.size() && starts[offset / 4] != 0;
  }
  /// Null if no field is at that offset.
  const Reference* find(std::uint64_t field) const;
  /// The same, among the misfits too.
  const Reference* find_sum(std::uint64_t field) const;
  void add_doubt(std::uint64_t at, std::string_view reason, bool stays_inside = false);
};

struct NoShortcut {
  unsigned operator()(std::uint64_t /*offset*/, Bytes /*rest*/) const { return 0; }
};

/// Calls `on_instruction(offset, instruction)` and `on_data(extent)` for all of the code, in order.
/// Instructions are not decoded if `shortcut` deals with them and returns their size.
template <typename OnInstruction, typename OnData, typename Shortcut = NoShortcut>
void for_each_instruction(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data,
                          const OnInstruction& on_instruction, const OnData& on_data,
                          const Shortcut& shortcut = {}) {
  std::uint64_t at = 0;
  const auto decode_up_to = [&](std::uint64_t end) {
    while (at < end) {
      const Bytes rest = code.subspan(at, end - at);
      if (const std::size_t size = shortcut(at, rest); size != 0) {
        at += size;
        continue;
      }
      const gcn::Instruction instruction = decoder.decode(rest);
      on_instruction(at, instruction);
      at += instruction.size;
    }
  };
  for (const Extent& extent : data) {
    decode_up_to(extent.offset / 4 * 4);
    const std::uint64_t end = std::min<std::uint64_t>(align_up(extent.end(), 4), code.size());
    if (end > at) on_data(Extent{at, end - at});
    at = std::max(at, end);
  }
  decode_up_to(code.size());
}

References find_references(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data);

/// The relocation of the bytes at `offset`, or null.
const elf::Relocation* relocation_at(const FunctionSymbol& function, std::uint64_t offset);

}  // namespace unkern::amdgpu
