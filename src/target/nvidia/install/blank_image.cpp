#include "target/nvidia/cubin/blank_cubin.h"
#include "target/nvidia/install/installer.h"
#include "target/nvidia/sass/needs.h"

namespace unkern::nvidia {
namespace {

void add_stand_ins(EditableCubin& cubin, ir::Function& kernel,
                   const std::set<std::string_view>& defined) {
  KernelInfo& info = info_of(kernel);
  const auto define = [&](ir::SymbolName& symbol) {
    if (const auto* index = std::get_if<std::uint32_t>(&symbol.value))
      symbol.value = concat("#", *index);
    const auto& name = std::get<std::string>(symbol.value);
    if (!cubin.find_symbol(name) && !defined.contains(name))
      cubin.add_symbol(cubin.elf.keep(name), ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE), SHN_UNDEF);
  };
  for (ir::Relocation& relocation : kernel.relocations) define(relocation.symbol);
  for (const sass::SymbolUse& use : info.symbol_uses) {
    ir::SymbolName name{unquote_name(use.operand.name)};
    define(name);
  }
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

// The functions keep their order, so those from the first device function on are added one by one.
std::unique_ptr<Installer> blank_installer(std::span<ir::Function> kernels, bool to_be_read,
                                           Faults& faults) {
  const auto others = std::ranges::find(kernels, false, &ir::Function::is_entry);
  std::vector<std::string> names;
  for (const ir::Function& kernel : std::span(kernels.begin(), others))
    names.push_back(kernel.name.value());
  EditableCubin cubin = blank_cubin(kernels[0].arch, names);
  if (to_be_read) {
    std::set<std::string_view> defined;
    for (const ir::Function& kernel : kernels) {
      defined.insert(kernel.name.value());
      for (const ir::Variable& variable : kernel.variables) defined.insert(variable.name);
    }
    for (ir::Function& kernel : kernels) add_stand_ins(cubin, kernel, defined);
  }
  auto installer = std::make_unique<Installer>(std::move(cubin), ir::Base::kBlank);
  for (const ir::Function& kernel : std::span(others, kernels.end())) {
    faults.attempt([&] { installer->add_function(kernel); });
  }
  return installer;
}

}  // namespace unkern::nvidia
