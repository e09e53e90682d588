#include "target/nvidia/misaligned.h"

#include "target/nvidia/sass/lifter.h"
#include "text/operands.h"

namespace unkern::nvidia {
namespace {

struct Address {
  std::string base;  // the operand, but for its offset
  std::int64_t offset;
  unsigned size;
  std::vector<std::string> registers;
};

bool accesses_memory(const ir::Instruction& instruction) {
  const ir::Properties* properties = instruction.opcode->properties;
  return properties != nullptr && !properties->memory.empty();
}

// LDSM and STSM take rows of 16 bytes.
std::vector<Address> addresses_of(const ir::Function& function, ir::Index index) {
  constexpr unsigned kRowSize = 16;
  if (!accesses_memory(function.instructions[index])) return {};
  ir::Target& target = *function.target;
  const ir::Parts parts = parse_parts(target.vendor.syntax(), target.text_of(function, index));
  const bool has_rows =
      function.instructions[index].opcode->properties->value_of("size") == "matrices";
  const unsigned size =
      has_rows ? kRowSize : target.memory_of(parts.opcode, parts.modifiers).at(0).size;
  std::vector<Address> addresses;
  for (const ir::Operand& operand : parts.operands) {
    if (size < 2 ||
        (operand.kind != OperandKind::kMemory && operand.kind != OperandKind::kConstant))
      continue;
    std::string base = operand.text.substr(0, operand.value_span.start);
    if (base.ends_with('+')) base.pop_back();
    addresses.push_back(
        {base, std::get<std::int64_t>(operand.value), size, operand.register_names()});
  }
  return addresses;
}

bool writes_any(const ir::Function& function, ir::Index index, const Address& address) {
  return std::ranges::any_of(
      function.accesses_of(function.instructions[index]), [&](const ir::Access& access) {
        ir::RegisterSet set;
        if (access.writes) set.insert(access.first, access.count);
        const std::vector<std::string> names = function.machine->names_of(set);
        return std::ranges::find_first_of(names, address.registers) != names.end();
      });
}

bool disagree(const Address& address, std::span<const Address> witnesses) {
  return std::ranges::any_of(witnesses, [&](const Address& witness) {
    return witness.base == address.base &&
           (address.offset - witness.offset) % std::min(address.size, witness.size) != 0;
  });
}

// Among the accesses that were kept near it, while its registers stay as they are.
bool has_witness_against(const Address& address, const ir::Function& fresh, ir::Index index,
                         const ir::Function& old, std::span<const ir::Index> old_indices) {
  constexpr ir::Index kReach = 32;
  const ir::Block& block = fresh.blocks[fresh.block_of(index)];
  const auto is_against = [&](ir::Index other) {
    return old_indices[other] != ir::kNowhere && !fresh.instructions[other].is_conditional &&
           disagree(address, addresses_of(old, old_indices[other]));
  };
  for (ir::Index i = index; i-- > std::max(block.first, index - std::min(index, kReach));) {
    if (writes_any(fresh, i, address)) break;
    if (is_against(i)) return true;
  }
  for (ir::Index i = index; i + 1 < std::min(block.end, index + kReach); ++i) {
    if (writes_any(fresh, i, address)) break;
    if (is_against(i + 1)) return true;
  }
  return false;
}

}  // namespace

std::vector<ir::Finding> find_misaligned(const ir::Function& fresh, const ir::Function& old,
                                         std::span<const ir::Index> old_indices) {
  std::vector<ir::Finding> found;
  const auto bits_of = [](const ir::Instruction& one) {
    return sass::word_of(one) & ~sass::kControlBits;
  };
  for (ir::Index i = 0; i < fresh.instructions.size(); ++i) {
    const ir::Index was = old_indices[i];
    if (!accesses_memory(fresh.instructions[i]) ||
        (was != ir::kNowhere && bits_of(old.instructions[was]) == bits_of(fresh.instructions[i])))
      continue;
    for (const Address& address : addresses_of(fresh, i)) {
      const bool is_wrong = address.registers.empty() ? address.offset % address.size != 0
                            : was != ir::kNowhere
                                ? disagree(address, addresses_of(old, was))
                                : has_witness_against(address, fresh, i, old, old_indices);
      if (is_wrong) {
        found.push_back({i, i, "misaligned",
                         concat("with this offset the address is no multiple of ", address.size,
                                ", as an access of so many bytes needs")});
      }
    }
  }
  return found;
}

}  // namespace unkern::nvidia
