#include "target/nvidia/surroundings.h"

#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/listing/bank_addresses.h"
#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/module.h"

namespace unkern::nvidia {
namespace {

// A jump whose targets no attribute lists may lead to any code address that its bank holds.
void add_other_jumps(sass::Roles& roles, const sass::Code& code, sass::Surroundings& surroundings,
                     const std::function<std::vector<std::uint32_t>()>& find_targets) {
  std::optional<std::vector<std::uint32_t>> addresses;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (roles.of(code.word(i)) != sass::Role::kJumpTable ||
        surroundings.jump_targets.contains(code.offset(i)))
      continue;
    if (!addresses) addresses = find_targets();
    surroundings.jump_targets[code.offset(i)] = *addresses;
  }
}

}  // namespace

sass::Surroundings surroundings_of(const Module& module, const Kernel& kernel, sass::Lifter& lifter,
                                   const sass::Code& code) {
  const EditableCubin& cubin = parts_of(module).cubin;
  const std::size_t index = kernel.number - 1;
  sass::Surroundings found{.jump_targets = cubin.branch_targets(index),
                           .name = kernel.name,
                           .registers = kernel.registers};
  for (const InnerFunction& function : kernel.functions)
    found.functions.emplace_back(function.offset, function.name);
  for (const std::size_t section : {cubin.kernels[index].rel, cubin.kernels[index].rela}) {
    if (section == 0) continue;
    for (const elf::Relocation& relocation : cubin.elf.sections[section].relocations())
      found.relocated.push_back(relocation.offset);
  }
  std::ranges::sort(found.relocated);
  const isa::Table& table = lifter.table();
  sass::Roles& roles = lifter.roles();
  add_other_jumps(roles, code, found, [&] {
    std::vector<std::uint32_t> targets;
    const sass::CodeAddresses addresses = sass::find_addresses(table, roles, code, found.relocated);
    const BankAddresses bank = find_bank_addresses(cubin, index, table, code, addresses);
    for (const auto& [offset, target] : bank.targets) targets.push_back(target);
    if (!bank.doubts.empty()) targets.push_back(code.end());
    return targets;
  });
  return found;
}

sass::Surroundings surroundings_of(const ir::Function& listed, sass::Roles& roles) {
  const KernelInfo& info = info_of(listed);
  const sass::Code code = info.instructions();
  sass::Surroundings found;
  if (info.registers) found.registers = info.registers->value;
  for (const auto& [label, offset] : listed.symbols) {
    if (label.starts_with('$')) found.functions.emplace_back(offset, label);
  }
  std::ranges::sort(found.functions);
  for (const ir::Relocation& relocation : listed.relocations)
    found.relocated.push_back(relocation.offset);
  std::ranges::sort(found.relocated);
  for (const ListedAttribute& attribute : info.attributes)
    add_branch_targets({attribute.format, attribute.id, attribute.value},
                       {code.end(), code.layout.word_size}, found.jump_targets);
  add_other_jumps(roles, code, found, [&] {
    std::vector<std::uint32_t> targets;
    const Bytes bank = info.own_bank ? Bytes(info.own_bank->value) : Bytes();
    for (std::size_t at = 0; unkern::fits(bank, at, sizeof(std::uint32_t));
         at += sizeof(std::uint32_t)) {
      const auto word = read_at<std::uint32_t>(bank, at, "a word");
      if (word != 0 && std::ranges::binary_search(info.labelled, word)) targets.push_back(word);
    }
    return targets;
  });
  return found;
}

sass::CodeAddresses find_addresses(const ir::Function& listed, sass::Roles& roles) {
  const sass::Surroundings surroundings = surroundings_of(listed, roles);
  std::vector<sass::Symbol> functions;
  functions.reserve(surroundings.functions.size());
  for (const auto& [offset, name] : surroundings.functions) functions.push_back({offset});
  sass::Code code(info_of(listed).layout, info_of(listed).words);
  code.symbols = functions;
  return sass::find_addresses(listed.table.value().impl(), roles, code, surroundings.relocated);
}

}  // namespace unkern::nvidia
