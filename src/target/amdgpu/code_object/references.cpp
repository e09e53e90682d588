// A branch holds its distance, so one quick pass finds those. Every other address is made from the
// program counter: sums.cpp follows that to the literals that are added to it, and jumps.cpp
// follows the addresses to the jumps that take them. Whatever they cannot account for is a doubt.

#include "target/amdgpu/code_object/references.h"

#include "target/amdgpu/code_object/jumps.h"
#include "target/amdgpu/code_object/sums.h"

namespace unkern::amdgpu {
namespace {

using gcn::Role;
using FieldKind = Field::Kind;

constexpr std::size_t kUsualSpacing = 64;  // in bytes, from one reference to the next

class Scanner {
 public:
  Scanner(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data)
      : code_{decoder, code, data} {}

  References scan() && {
    std::vector<std::uint8_t>& starts = result_.starts;
    starts.resize(code_.bytes.size() / 4 + 1);
    result_.list.reserve(code_.bytes.size() / kUsualSpacing);
    for_each_instruction(
        code_.decoder, code_.bytes, code_.data,
        [&](std::uint64_t at, const gcn::Instruction& instruction) {
          starts[at / 4] = instruction.size;
          take(at, instruction);
        },
        [&](Extent extent) {
          for (std::uint64_t at = extent.offset; at < extent.end(); at += 4) starts[at / 4] = 4;
        },
        [&](std::uint64_t at, Bytes rest) { return code_.decoder.skim(rest, &starts[at / 4]); });
    starts.back() = 4;
    if (!counters_.empty()) find_sums(code_, counters_, result_);
    for (const Reference& branch : long_branches_) {
      if (result_.is_start(branch.target) && branch.target < code_.bytes.size())
        result_.jump_targets[branch.instruction] = {branch.target};
    }
    if (has_loose_addresses()) find_jumps(code_, result_);
    return std::move(result_);
  }

 private:
  void take(std::uint64_t at, const gcn::Instruction& instruction) {
    if (instruction.form == nullptr) {
      if (is_scalar_word(instruction)) result_.add_doubt(at, "the raw word here may be a branch");
    } else if (instruction.role == Role::kBranch) {
      result_.list.push_back({at, {FieldKind::kBranch, at, at}, at + instruction.branch_offset()});
      has_short_calls_ |= code_.decoder.mnemonic(instruction).starts_with("s_call");
    } else if (instruction.role == Role::kAddPc) {
      take_long_branch(at, instruction);
    } else if (instruction.role == Role::kGetPc) {
      counters_.push_back(at);
    } else if (instruction.role == Role::kJump) {
      jumps_.push_back(at);
    }
  }

  void take_long_branch(std::uint64_t at, const gcn::Instruction& instruction) {
    if (instruction.literal_size == 0) return result_.add_doubt(at, kLostCounter);
    const bool is_whole = instruction.literal_size == 8;
    const Field field{is_whole ? FieldKind::kWhole : FieldKind::kLow,
                      at + instruction.literal_offset(), at + instruction.size};
    const std::uint64_t distance =
        is_whole ? instruction.literal : static_cast<std::int32_t>(instruction.literal);
    result_.list.push_back({at, field, field.from + distance});
    // A zero is waiting for a symbol.
    if (distance != 0) long_branches_.push_back(result_.list.back());
  }

  // Nearly all code either makes no address of its own, or jumps to each one at once.
  bool has_loose_addresses() const {
    const auto is_own = [](const MadeAddress& address) { return address.target.has_value(); };
    const auto is_loose = [](const MadeAddress& address) {
      return address.target && !address.is_long_branch;
    };
    if (has_short_calls_ || std::ranges::any_of(result_.addresses, is_loose)) return true;
    return std::ranges::any_of(result_.addresses, is_own) &&
           !std::ranges::all_of(jumps_, [&](auto at) { return result_.jump_targets.contains(at); });
  }

  ScalarCode code_;
  std::vector<std::uint64_t> counters_;
  std::vector<std::uint64_t> jumps_;
  std::vector<Reference> long_branches_;
  bool has_short_calls_ = false;
  References result_;
};

}  // namespace

bool Field::write(std::span<std::uint8_t> code, std::uint64_t target) const {
  const std::uint64_t distance = distance_to(target);
  const auto put = [&](auto value) {
    std::memcpy(code.subspan(offset, sizeof value).data(), &value, sizeof value);
    return true;
  };
  if (kind == FieldKind::kWhole) return put(distance);
  if (kind != FieldKind::kBranch)
    return put(static_cast<std::uint32_t>(kind == FieldKind::kHigh ? distance >> 32 : distance));
  const auto words = gcn::branch_field(static_cast<std::int64_t>(distance));
  return words && put(*words);
}

const Reference* References::find(std::uint64_t field) const {
  const auto found = std::ranges::lower_bound(
      list, field, {}, [](const Reference& reference) { return reference.field.offset; });
  return found != list.end() && found->field.offset == field ? &*found : nullptr;
}

const Reference* References::find_sum(std::uint64_t field) const {
  const auto misfit =
      std::ranges::find(misfits, field, [](const Reference& sum) { return sum.field.offset; });
  return misfit != misfits.end() ? &*misfit : find(field);
}

void References::add_doubt(std::uint64_t at, std::string_view reason, bool stays_inside) {
  if (!doubt || at < doubt->offset) doubt = {at, reason};
  may_lead_out |= !stays_inside;
}

References find_references(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data) {
  return Scanner(decoder, code, data).scan();
}

const elf::Relocation* relocation_at(const FunctionSymbol& function, std::uint64_t offset) {
  const auto found =
      std::ranges::lower_bound(function.relocations, offset, {}, &elf::Relocation::offset);
  return found != function.relocations.end() && found->offset == offset ? &*found : nullptr;
}

}  // namespace unkern::amdgpu
