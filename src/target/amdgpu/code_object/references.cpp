// A branch holds its distance. Every other address is made by `s_getpc_b64` and an addition:
//
//   s_getpc_b64 s[4:5]
//   s_add_u32   s4, s4, LOW       // or, on gfx1250, one s_add_nc_u64
//   s_addc_u32  s5, s5, HIGH
//
// Other instructions may come between, as long as they leave the pair alone. Whatever else is done
// with the program counter is a doubt.

#include "target/amdgpu/code_object/references.h"

#include "target/amdgpu/code_object/banks.h"
#include "target/amdgpu/gcn/printer.h"
#include "target/amdgpu/gcn/properties.h"

namespace unkern::amdgpu {
namespace {

using gcn::Operand;
using gcn::Role;
using FieldKind = Field::Kind;

constexpr std::size_t kUsualSpacing = 64;  // in bytes, from one reference to the next

constexpr std::string_view kLostCounter = "what becomes of the program counter here is not known";
constexpr std::string_view kRawBranch = "the raw word here may be a branch";

// On every generation, the scalar encodings that hold branches and s_getpc_b64 begin alike.
bool may_hold_address(const gcn::Instruction& raw) {
  return raw.size == 4 && raw.word.get(28, 4) == 0xb;
}

// A long branch may borrow VCC, which is then a pair like any other.
std::vector<Operand> with_vcc_numbered(std::vector<Operand> operands) {
  constexpr std::int64_t kVccCode = 106;
  for (Operand& operand : operands) {
    if (operand.kind != Operand::Kind::kName || !operand.text.starts_with("vcc")) continue;
    operand.kind = Operand::Kind::kSgpr;
    operand.value = kVccCode + (operand.text == "vcc_hi" ? 1 : 0);
    operand.count = operand.text == "vcc" ? 2 : 1;
  }
  return operands;
}

class Scanner {
 public:
  explicit Scanner(const gcn::Decoder& decoder) : decoder_(decoder) {}

  References scan(Bytes code, std::span<const Extent> data) && {
    std::vector<std::uint8_t>& starts = result_.starts;
    starts.resize(code.size() / 4 + 1);
    result_.list.reserve(code.size() / kUsualSpacing);
    for_each_instruction(
        decoder_, code, data,
        [&](std::uint64_t at, const gcn::Instruction& instruction) {
          starts[at / 4] = instruction.size;
          take(at, instruction);
        },
        [&](Extent extent) {
          for (std::uint64_t at = extent.offset; at < extent.end(); at += 4) starts[at / 4] = 4;
        },
        [&](std::uint64_t at, Bytes rest) {
          return open_.empty() ? decoder_.skim(rest, &starts[at / 4]) : 0;
        });
    starts.back() = 4;
    give_up_all();
    if (!std::ranges::is_sorted(result_.list, {}, &Reference::instruction))
      std::ranges::sort(result_.list, {}, &Reference::instruction);
    return std::move(result_);
  }

 private:
  /// A pair of registers on its way from the program counter to an address.
  struct Pair {
    std::int64_t first;
    Operand::Kind file;
    std::uint64_t from;
    std::optional<Reference> low;
  };

  void doubt(std::uint64_t at, std::string_view reason) {
    if (!result_.doubt || at < result_.doubt->offset) result_.doubt = {at, reason};
  }

  void give_up_all() {
    for (const Pair& pair : open_) doubt(pair.from - 4, kLostCounter);
    open_.clear();
  }

  static Reference literal_of(std::uint64_t at, const gcn::Instruction& instruction, FieldKind kind,
                              std::uint64_t from, std::uint64_t distance) {
    return {at, {kind, at + instruction.literal_offset(), from}, from + distance};
  }

  void take(std::uint64_t at, const gcn::Instruction& instruction) {
    if (instruction.form == nullptr) {
      if (may_hold_address(instruction)) doubt(at, kRawBranch);
      give_up_all();
    } else if (instruction.role == Role::kBranch) {
      result_.list.push_back({at, {FieldKind::kBranch, at, at}, at + instruction.branch_offset()});
      give_up_all();
    } else if (instruction.role == Role::kAddPc) {
      take_long_branch(at, instruction);
    } else if (instruction.role == Role::kGetPc || !open_.empty()) {
      const std::vector<Operand> operands = with_vcc_numbered(decoder_.operands(instruction));
      std::erase_if(open_, [&](Pair& pair) { return advance(pair, at, instruction, operands); });
      if (instruction.role != Role::kGetPc) return;
      const bool is_numbered = !operands.empty() && operands[0].kind != Operand::Kind::kName;
      if (!is_numbered) return doubt(at, kLostCounter);
      open_.push_back({operands[0].value, operands[0].kind, at + instruction.size});
    }
  }

  void take_long_branch(std::uint64_t at, const gcn::Instruction& instruction) {
    give_up_all();
    if (instruction.literal_size == 0) return doubt(at, kLostCounter);
    const bool is_whole = instruction.literal_size == 8;
    result_.list.push_back(literal_of(
        at, instruction, is_whole ? FieldKind::kWhole : FieldKind::kLow, at + instruction.size,
        is_whole ? instruction.literal : static_cast<std::int32_t>(instruction.literal)));
  }

  /// Returns whether the pair is done with.
  bool advance(Pair& pair, std::uint64_t at, const gcn::Instruction& instruction,
               std::span<const Operand> operands) {
    const auto touches = [&](const Operand& operand) {
      const std::int64_t first = pair.first + (pair.low ? 1 : 0);
      return operand.kind == pair.file && operand.value < pair.first + 2 &&
             operand.value + operand.count > first;
    };
    if (std::ranges::none_of(operands, touches)) return false;

    const auto is = [&](std::size_t index, std::int64_t half) {
      return operands[index].kind == pair.file && operands[index].value == pair.first + half;
    };
    const Role role = instruction.role;
    if (role == Role::kExtendSign && operands.size() == 2 && is(0, 1) && is(1, 1)) return false;
    const std::int64_t half = role == Role::kAddHigh ? 1 : 0;
    if (operands.size() == 3 && is(0, half) && (is(1, half) || is(2, half))) {
      const Operand& added = operands[is(1, half) ? 2 : 1];
      const bool is_literal = instruction.literal_size != 0;
      if (role == Role::kAddLow && is_literal && !pair.low) {
        pair.low = literal_of(at, instruction, FieldKind::kLow, pair.from,
                              static_cast<std::uint32_t>(instruction.literal));
        return false;
      }
      if (role == Role::kAddHigh && pair.low &&
          (is_literal || added.kind == Operand::Kind::kInteger)) {
        // Code never changes its order, so an upper half that is inline stays true.
        pair.low->target += (is_literal ? instruction.literal : added.value) << 32;
        result_.list.push_back(*pair.low);
        if (is_literal)
          result_.list.push_back(literal_of(at, instruction, FieldKind::kHigh, pair.from,
                                            pair.low->target - pair.from));
        return true;
      }
      if (role == Role::kAdd64 && is_literal && !pair.low) {
        const FieldKind kind = instruction.literal_size == 8 ? FieldKind::kWhole : FieldKind::kLow;
        result_.list.push_back(literal_of(at, instruction, kind, pair.from, instruction.literal));
        return true;
      }
    }
    doubt(pair.from - 4, kLostCounter);
    return true;
  }

  const gcn::Decoder& decoder_;
  std::vector<Pair> open_;
  References result_;
};

// Unlike llvm-objdump, this keeps a setting across branches, so as never to count too few.
unsigned count_banked_vgprs(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data) {
  const gcn::Printer printer(decoder.table(), decoder.wave());
  Banks banks;
  TextBuffer text;
  const auto take = [&](std::uint64_t /*at*/, const gcn::Instruction& instruction) {
    text.clear();
    if (banks.are_set() && printer.print_llvm(instruction, text)) banks.annotate(text.view());
    if (instruction.role != Role::kBranch) banks.pass(decoder, instruction);
  };
  for_each_instruction(decoder, code, data, take, [](Extent /*data*/) {});
  return banks.count();
}

}  // namespace

bool Field::write(std::span<std::uint8_t> code, std::uint64_t target) const {
  const std::uint64_t distance = target - from;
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

References find_references(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data) {
  return Scanner(decoder).scan(code, data);
}

bool Needs::covers(const Needs& other) const {
  const gcn::RegisterCounts& more = other.registers;
  return registers.sgprs >= more.sgprs && registers.vgprs >= more.vgprs &&
         registers.agprs >= more.agprs && registers.names_vcc >= more.names_vcc &&
         registers.names_flat_scratch >= more.names_flat_scratch;
}

Needs needs_of(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data) {
  Needs needs;
  const auto take = [&](std::uint64_t at, const gcn::Instruction& instruction) {
    if (instruction.form == nullptr) return;
    decoder.count_registers(instruction, needs.registers);
    // A jump through registers may be a tail call.
    const std::string_view mnemonic = decoder.mnemonic(instruction);
    const ir::Flow flow = mnemonic.starts_with("s_") ? gcn::flow_of(mnemonic) : ir::Flow::kNext;
    needs.makes_calls |=
        flow == ir::Flow::kCall || flow == ir::Flow::kReturn ||
        (instruction.role == Role::kBranch && at + instruction.branch_offset() > code.size());
  };
  for_each_instruction(decoder, code, data, take, [](Extent /*data*/) {});
  if (Banks::exist_on(decoder.table().processor()))
    needs.registers.vgprs =
        std::max(needs.registers.vgprs, count_banked_vgprs(decoder, code, data));
  return needs;
}

const elf::Relocation* relocation_at(const FunctionSymbol& function, std::uint64_t offset) {
  const auto found =
      std::ranges::lower_bound(function.relocations, offset, {}, &elf::Relocation::offset);
  return found != function.relocations.end() && found->offset == offset ? &*found : nullptr;
}

}  // namespace unkern::amdgpu
