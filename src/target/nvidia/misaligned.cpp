#include "target/nvidia/misaligned.h"

#include <set>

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

bool disagree(const Address& address, const Address& witness) {
  return witness.base == address.base &&
         (address.offset - witness.offset) % std::min(address.size, witness.size) != 0;
}

auto bits_of(const ir::Instruction& instruction) {
  return sass::word_of(instruction) & ~sass::kControlBits;
}

/// The old code or the new. The addresses of each access are parsed once.
class Accesses {
 public:
  explicit Accesses(const ir::Function& own) : function(own) {}

  const std::vector<Address>& at(ir::Index index) {
    const auto [known, is_new] = addresses_.try_emplace(index);
    if (is_new) known->second = addresses_of(function, index);
    return known->second;
  }

  /// The accesses near an instruction, in its block, that run whenever one with that guard does,
  /// and that cannot be aligned if the address is and their registers hold the same.
  std::vector<ir::Index> against(const Address& address, ir::Guard guard, ir::Index near) {
    constexpr ir::Index kReach = 32;
    const ir::Block& block = function.blocks[function.block_of(near)];
    std::vector<ir::Index> found;
    for (ir::Index i = std::max(block.first, near - std::min(near, kReach));
         i < std::min(block.end, near + kReach); ++i) {
      const ir::Instruction& other = function.instructions[i];
      if (accesses_memory(other) && (!other.is_conditional || other.guard == guard) &&
          std::ranges::any_of(at(i), [&](const Address& own) { return disagree(address, own); }))
        found.push_back(i);
    }
    return found;
  }

  /// Whether the earlier of two in a block, or an instruction between them, writes a register.
  bool writes_between(const ir::RegisterSet& registers, ir::Index one, ir::Index other) const {
    for (ir::Index i = std::min(one, other); i < std::max(one, other); ++i) {
      for (const ir::Access& access : function.accesses_of(function.instructions[i])) {
        if (access.writes && registers.meets(access.first, access.count)) return true;
      }
    }
    return false;
  }

  /// The instructions whose results may be in the registers before this one, along any path. The
  /// latest comes first, so that the two sides of a guarded write in a loop differ.
  std::vector<ir::Index> writers_of(const ir::RegisterSet& registers, ir::Index reader) const {
    std::vector<ir::Index> writers;
    registers.for_each([&](ir::Register id) { add_writers(id, reader, writers); });
    return writers;
  }

  const ir::Function& function;

 private:
  void add_writers(ir::Register id, ir::Index reader, std::vector<ir::Index>& writers) const {
    const auto writes = [&](const ir::Access& access) {
      return access.writes && access.meets({id});
    };
    std::set<ir::BlockIndex> seen;
    for (std::vector open = {std::pair(function.block_of(reader), reader)}; !open.empty();) {
      auto [block, index] = open.back();
      open.pop_back();
      bool is_set = false;
      while (!is_set && index-- > function.blocks[block].first) {
        if (std::ranges::none_of(function.accesses_of(function.instructions[index]), writes))
          continue;
        writers.push_back(index);
        is_set = !function.instructions[index].is_conditional;
      }
      for (const ir::BlockIndex before : function.blocks[block].predecessors) {
        if (!is_set && seen.insert(before).second)
          open.emplace_back(before, function.blocks[before].end);
      }
    }
  }

  std::map<ir::Index, std::vector<Address>> addresses_;
};

class AlignmentCheck {
 public:
  AlignmentCheck(const ir::Function& fresh, const ir::Function& old,
                 std::span<const ir::Index> old_indices)
      : fresh_(fresh), old_(old), old_indices_(old_indices) {}

  std::vector<ir::Finding> run() && {
    for (ir::Index i = 0; i < fresh_.function.instructions.size(); ++i) {
      if (!accesses_memory(fresh_.function.instructions[i]) || is_as_it_was(i)) continue;
      for (const Address& address : fresh_.at(i)) check(address, i);
    }
    return std::move(found_);
  }

 private:
  bool is_as_it_was(ir::Index index) const {
    const ir::Index was = old_indices_[index];
    return was != ir::kNowhere &&
           bits_of(old_.function.instructions[was]) == bits_of(fresh_.function.instructions[index]);
  }

  void check(const Address& address, ir::Index index) {
    if (address.registers.empty() ? address.offset % address.size != 0
                                  : disagrees_with_old_code(address, index)) {
      found_.push_back({index, index, "misaligned",
                        concat("with this offset the address is no multiple of ", address.size,
                               ", as an access of so many bytes needs")});
    } else if (!address.registers.empty() && disagrees_with_new_code(address, index)) {
      found_.push_back(
          {index, index, "misaligned",
           "this access and another through the same registers cannot both be aligned"});
    }
  }

  ir::RegisterSet registers_of(const Address& address, ir::Index index) const {
    const ir::Function& function = fresh_.function;
    ir::RegisterSet registers;
    for (const ir::Access& access : function.accesses_of(function.instructions[index])) {
      for (unsigned id = access.first; id < access.first + access.count; ++id) {
        if (std::ranges::count(address.registers, function.machine->name_of(id)) != 0)
          registers.insert(id);
      }
    }
    return registers;
  }

  // The old index of the nearest instruction of its block that was kept.
  ir::Index old_place_of(ir::Index index) const {
    const ir::Block& block = fresh_.function.blocks[fresh_.function.block_of(index)];
    for (ir::Index i = index + 1; i-- > block.first;) {
      if (old_indices_[i] != ir::kNowhere) return old_indices_[i];
    }
    for (ir::Index i = index; i < block.end; ++i) {
      if (old_indices_[i] != ir::kNowhere) return old_indices_[i];
    }
    return ir::kNowhere;
  }

  // An old access bears witness only if the same instructions, unchanged, have set the registers.
  bool disagrees_with_old_code(const Address& address, ir::Index index) {
    const ir::Index place = old_place_of(index);
    if (place == ir::kNowhere) return false;
    const ir::Guard guard = fresh_.function.instructions[index].guard;
    const std::vector<ir::Index> witnesses = old_.against(address, guard, place);
    if (witnesses.empty()) return false;
    const ir::RegisterSet registers = registers_of(address, index);
    std::vector<ir::Index> writers = fresh_.writers_of(registers, index);
    for (ir::Index& writer : writers) {
      if (!is_as_it_was(writer)) return false;
      writer = old_indices_[writer];
    }
    return std::ranges::any_of(witnesses, [&](ir::Index witness) {
      return old_.writers_of(registers, witness) == writers;
    });
  }

  // Of two edited accesses, the later one is blamed.
  bool disagrees_with_new_code(const Address& address, ir::Index index) {
    const ir::Guard guard = fresh_.function.instructions[index].guard;
    return std::ranges::any_of(fresh_.against(address, guard, index), [&](ir::Index other) {
      if (other >= index && !is_as_it_was(other)) return false;
      return !fresh_.writes_between(registers_of(address, index), index, other);
    });
  }

  Accesses fresh_;
  Accesses old_;
  std::span<const ir::Index> old_indices_;
  std::vector<ir::Finding> found_;
};

}  // namespace

std::vector<ir::Finding> find_misaligned(const ir::Function& fresh, const ir::Function& old,
                                         std::span<const ir::Index> old_indices) {
  return AlignmentCheck(fresh, old, old_indices).run();
}

}  // namespace unkern::nvidia
