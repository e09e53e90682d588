#include "target/nvidia/cubin/blank_cubin.h"
#include "target/nvidia/install/installer.h"
#include "target/nvidia/sass/needs.h"

namespace unkern::nvidia {
namespace {

void add_stand_ins(EditableCubin& cubin, ir::Function& kernel) {
  KernelInfo& info = info_of(kernel);
  const auto define = [&](ir::SymbolName& symbol) {
    if (const auto* index = std::get_if<std::uint32_t>(&symbol.value))
      symbol.value = concat("#", *index);
    const auto& name = std::get<std::string>(symbol.value);
    if (!cubin.find_symbol(name))
      cubin.add_symbol(cubin.elf.keep(name), ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE), SHN_UNDEF);
  };
  for (ir::Relocation& relocation : kernel.relocations) define(relocation.symbol);
  for (ListedAttribute& attribute : info.attributes) {
    for (auto& [offset, symbol] : attribute.symbols) define(symbol);
  }
  info.linked_tables.clear();
  info.pointers.clear();

  sass::Roles roles(kernel.table.value().impl());
  std::set<unsigned> banks;
  for (const auto& [bank, index] :
       sass::needs_of(kernel.table->impl(), roles, info.instructions()).banks)
    banks.insert(bank);
  for (const ExternBank& named : info.module_banks) banks.insert(named.bank);
  for (const unsigned bank : banks) {
    if (bank == kOwnBank && !info.own_bank) info.own_bank = {{}, kernel.at};
    if (bank > kOwnBank) cubin.add_bank(bank);
  }
  std::erase_if(info.module_banks, [](const auto& named) { return named.bank == kOwnBank; });
}

}  // namespace

EditableCubin blank_for_kernels(std::span<ir::Function> kernels, bool to_be_read) {
  std::vector<std::string> names;
  for (const ir::Function& kernel : kernels) names.push_back(kernel.name.value());
  EditableCubin cubin = blank_cubin(kernels[0].arch, names);
  for (ir::Function& kernel : kernels) {
    if (to_be_read) add_stand_ins(cubin, kernel);
  }
  return cubin;
}

}  // namespace unkern::nvidia
