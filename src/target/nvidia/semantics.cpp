#include "target/nvidia/semantics.h"

#include "support/digest.h"
#include "target/nvidia/listing/kernel_addresses.h"
#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/listing/kernel_writer.h"
#include "target/nvidia/module.h"

namespace unkern::nvidia {
namespace {

// The attributes that say how a kernel is launched, and that no edit of its code changes.
constexpr std::string_view kOfTheLaunch[] = {"MAX_THREADS",      "REQNTID",
                                             "CTA_PER_CLUSTER",  "EXPLICIT_CLUSTER",
                                             "MAX_CLUSTER_RANK", "BLOCKS_ARE_CLUSTERS"};

void add_relocations(sass::Describer& describer, const KernelAddresses& addresses,
                     sass::Remarks& remarks) {
  const sass::Layout& layout = addresses.code.layout;
  const auto& symbols = addresses.cubin.elf.symbols;
  for (const auto& [relocation, has_addend, is_label] : addresses.relocations) {
    const std::string_view name =
        relocation.symbol < symbols.size() ? symbols[relocation.symbol].name : "";
    std::vector<ir::Input>& inputs = remarks.relocations[layout.index(relocation.offset)];
    inputs.push_back(
        name.empty() && relocation.symbol != 0
            ? ir::Input(ir::Input::Kind::kUnknown, 0)
            : describer.symbol(concat(relocation.type, " ", relocation.offset % layout.word_size,
                                      " ", is_label ? 0 : relocation.addend, " ", name)));
    if (is_label)
      inputs.emplace_back(ir::Input::Kind::kCodeAddress, layout.index(relocation.addend));
  }
}

// A listing's image is not its module, so its constants lie elsewhere there.
void add_variables(const ir::Function& listed, ir::Contract& contract) {
  for (const ir::Variable& one : listed.variables)
    contract[concat("module's ", quote_name(one.name))] = digest_of(one.data) + one.size;
  std::string named;
  for (const sass::SymbolUse& use : info_of(listed).symbol_uses) {
    if (use.operand.kind == sass::SymbolOperand::Kind::kConstant)
      put(named, use.index, " ", use.operand.name, " ", use.operand.addend, "\n");
  }
  if (!named.empty()) contract["module's use of named constants"] = digest_of(as_bytes(named));
}

// A cubin that unkern did not make may have too few.
void check_registers(const ir::Function& function, const Kernel& kernel, ir::Semantics& semantics) {
  const auto grants = [](const ir::Instruction& one) {
    return sass::Lifter::kind_of(one).event == sass::Lifter::Kind::Event::kGrant;
  };
  const unsigned beyond = function.everything.next(true, kernel.registers, sass::ids::kUniform);
  if (beyond == sass::ids::kUniform || !kernel.is_entry ||
      std::ranges::any_of(function.instructions, grants))
    return;
  for (ir::Index i = 0; i < function.instructions.size(); ++i) {
    for (const ir::Access& access : function.accesses_of(function.instructions[i])) {
      if (access.slot != ir::kAssumed && access.meets({static_cast<ir::Register>(beyond)}))
        return semantics.give_up(
            i, concat("uses R", beyond, ", and the kernel has only ", kernel.registers));
    }
  }
}

}  // namespace

ir::Semantics semantics_of(sass::Describer& describer, sass::Printer& printer,
                           const ir::Function& function, std::optional<ir::Placed> placed) {
  if (!placed) return describer.describe(function, {});
  const KernelAddresses addresses(placed->module, placed->kernel, printer);
  const std::map<std::uint64_t, std::string> fixed = addresses.fixed_places();
  sass::Remarks remarks{.has_doubts = !fixed.empty()};
  for (const auto& [index, spelled] : addresses.in_code.operands)
    remarks.addresses[index] = spelled;
  add_relocations(describer, addresses, remarks);

  ir::Semantics semantics = describer.describe(function, remarks);
  if (!fixed.empty()) semantics.doubt = fixed.rbegin()->second;
  semantics.uses_module = !remarks.relocations.empty() || semantics.banks != 0;
  for (const auto& [offset, target] : addresses.bank.targets)
    semantics.pointers.push_back(addresses.code.layout.index(target));
  for (const auto& [offset, entries] : addresses.bank.linked_tables) {
    for (const std::uint32_t target : entries)
      semantics.pointers.push_back(addresses.code.layout.index(target));
  }
  check_registers(function, placed->kernel, semantics);
  return semantics;
}

ir::Contract contract_of(sass::Printer& printer, ir::Placed placed, const ir::Function* listed) {
  const CubinParts& parts = parts_of(placed.module);
  const std::size_t index = placed.kernel.number - 1;
  ir::Contract contract;
  if (parts.cubin.kernels[index].own_bank != 0)
    contract["constant bank 2"] = digest_inputs(placed.module, placed.kernel, printer);
  parts.cubin.for_each_attribute_of(index, [&](const Attribute& attribute) {
    const std::string_view name = attribute_name(attribute.id);
    if (std::ranges::count(kOfTheLaunch, name) != 0)
      contract[concat(name, " attribute")] = digest_of(attribute.value);
    // The warps of such a kernel share out just the registers that it is launched with.
    if (name == "REG_RECONFIG")
      contract["number of registers to share out"] = placed.kernel.registers;
  });
  for (unsigned bank = 1; bank < parts.bank_digests.size(); ++bank) {
    if (bank == kOwnBank) continue;
    auto& digest = contract[concat("module's constant bank ", bank)];
    if (listed == nullptr) digest = parts.bank_digests[bank];
  }
  if (listed == nullptr) return contract;
  for (const ExternBank& bank : info_of(*listed).module_banks) {
    if (bank.bank != kOwnBank) contract[concat("module's constant bank ", bank.bank)] = bank.digest;
  }
  add_variables(*listed, contract);
  return contract;
}

}  // namespace unkern::nvidia
