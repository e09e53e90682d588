#include "target/nvidia/cubin/editable_cubin.h"

#include <set>

#include "support/digest.h"

namespace unkern::nvidia {
namespace {

// 4 for ".nv.constant4" and ".nv.constant4.kernel".
std::optional<std::uint64_t> bank_number(std::string_view name) {
  if (!name.starts_with(kBankPrefix)) return {};
  name.remove_prefix(kBankPrefix.size());
  return parse_number(name.substr(0, name.find('.')));
}

}  // namespace

bool is_debug_section(std::string_view name) {
  return name.starts_with(".debug_") || name.starts_with(".nv_debug_");
}

EditableCubin::EditableCubin(elf::Model model, unsigned architecture)
    : elf(std::move(model)), sm(architecture), numbers_(elf.sections.size()) {
  for (std::size_t i = 0; i < elf.sections.size(); ++i) {
    if (elf.sections[i].name.starts_with(kTextPrefix)) add_kernel(i);
  }
  for (std::size_t i = 0; i < elf.symbols.size(); ++i) {
    symbols_.emplace(elf.symbols[i].name, i);
    const auto kernel = kernel_in(elf.symbols[i].section());
    if (kernel && kernels[*kernel].symbol != i) kernels[*kernel].other_symbols.push_back(i);
  }
  for (std::size_t i = 0; i < kernels.size(); ++i)
    has_linked_functions_ |= elf.header.e_type != ET_REL && !is_entry(i);
  for (std::size_t i = 0; i < elf.sections.size(); ++i) sort_section(i);
}

void EditableCubin::add_kernel(std::size_t section) {
  const std::size_t symbol = elf.sections[section].header.sh_info & ((1U << kSymbolBits) - 1);
  const bool owned = symbol < elf.symbols.size() && elf.symbols[symbol].section() == section;
  kernels.push_back({.text = section, .symbol = owned ? symbol : 0});
  numbers_.resize(elf.sections.size());
  numbers_[section] = kernels.size();
}

void EditableCubin::sort_section(std::size_t index) {
  const elf::Model::Section& section = elf.sections[index];
  if (section.has_relocations()) return sort_relocations(index);
  const auto bank = bank_number(section.name);
  const auto kernel = kernel_in(section.header.sh_info);
  if (!kernel) {
    module_sections_.emplace(section.name, index);
    if (bank && *bank < banks_.size()) banks_[*bank] = index;
    if (section.header.sh_type == kInfoSection) sort_module_attributes(section);
    return;
  }
  KernelSections& own = kernels[*kernel];
  if (section.header.sh_type == kInfoSection && own.info == 0) own.info = index;
  if (section.name.starts_with(kSharedPrefix)) own.shared = index;
  if (bank == 0) own.parameter_bank = index;
  if (bank != kOwnBank || !section.has_bytes()) return;
  (has_linked_functions_ ? own.linked_bank : own.own_bank) = index;
  if (has_linked_functions_) banks_[kOwnBank] = index;
}

// A kernel's own relocations move with their instructions, and those of the debug sections are
// followed. Any other that reaches into a function's middle holds that place fast.
void EditableCubin::sort_relocations(std::size_t index) {
  const elf::Model::Section& section = elf.sections[index];
  if (section.header.sh_info >= elf.sections.size()) return;
  const elf::Model::Section& target = elf.sections[section.header.sh_info];
  if (is_debug_section(target.name)) return;
  const std::vector<elf::Relocation> relocations = section.relocations();

  auto owner = kernel_in(section.header.sh_info);
  if (owner) {
    KernelSections& own = kernels[*owner];
    std::size_t& slot = section.header.sh_type == SHT_REL ? own.rel : own.rela;
    const sass::Layout layout = generation().layout.for_code(code_of(*owner));
    const auto on_a_line = [&](const elf::Relocation& relocation) {
      return relocation.offset == layout.address(layout.index(relocation.offset)) &&
             relocation.offset < target.header.sh_size;
    };
    if (slot == 0 && std::ranges::all_of(relocations, on_a_line)) {
      slot = index;
    } else {
      own.fixed_places.push_back(
          {target.header.sh_size, concat(section.name, " does not go by whole instructions")});
      owner.reset();
    }
  }
  for (const elf::Relocation& relocation : relocations) {
    if (relocation.addend == 0 || relocation.symbol >= elf.symbols.size()) continue;
    const elf::Model::Symbol& symbol = elf.symbols[relocation.symbol];
    const auto kernel = kernel_in(symbol.section());
    if (!kernel || (kernel == owner && symbol.entry.st_value == 0)) continue;
    for (const std::uint64_t offset :
         {symbol.entry.st_value, symbol.entry.st_value + relocation.addend}) {
      kernels[*kernel].fixed_places.push_back(
          {offset, concat("a relocation in ", section.name, " points here")});
    }
  }
}

void EditableCubin::sort_module_attributes(const elf::Model::Section& section) {
  std::optional<std::uint8_t> unknown;
  for_each_attribute(section.content.bytes(), section.name, [&](const Attribute& attribute) {
    if (!cells_of(attribute, {})) unknown = attribute.id;
  });
  if (!unknown) return;
  for (KernelSections& kernel : kernels) {
    kernel.fixed_places.push_back(
        {elf.sections[kernel.text].header.sh_size,
         concat("attribute ", Hex{*unknown}, " of ", section.name, " may hold code addresses")});
  }
}

std::optional<std::size_t> EditableCubin::kernel_in(std::size_t section) const {
  if (section >= numbers_.size() || numbers_[section] == 0) return {};
  return numbers_[section] - 1;
}

std::string_view EditableCubin::name_of(std::size_t kernel) const {
  const KernelSections& own = kernels[kernel];
  const bool named = own.symbol != 0 && !elf.symbols[own.symbol].name.empty();
  return named ? elf.symbols[own.symbol].name
               : elf.sections[own.text].name.substr(kTextPrefix.size());
}

bool EditableCubin::is_entry(std::size_t kernel) const {
  const std::size_t symbol = kernels[kernel].symbol;
  return symbol != 0 && (elf.symbols[symbol].entry.st_other & kEntrySymbol) != 0;
}

std::vector<InnerFunction> EditableCubin::functions_of(std::size_t kernel) const {
  std::vector<InnerFunction> functions;
  for (const std::size_t index : kernels[kernel].other_symbols) {
    const auto& [name, entry, large_section] = elf.symbols[index];
    if (ELF64_ST_TYPE(entry.st_info) == STT_FUNC)
      functions.push_back({name, entry.st_value, entry.st_size});
  }
  std::ranges::stable_sort(functions, {}, &InnerFunction::offset);
  return functions;
}

// Relocations show who calls whom. Anyone may call a function whose address is taken.
std::vector<std::size_t> EditableCubin::entries_that_reach(std::size_t kernel) const {
  const std::size_t anyone = kernels.size();
  std::multimap<std::size_t, std::size_t> callers;
  for (const elf::Model::Section& section : elf.sections) {
    if (!section.has_relocations() || section.header.sh_info >= elf.sections.size()) continue;
    if (is_debug_section(elf.sections[section.header.sh_info].name)) continue;
    for (const elf::Relocation& relocation : section.relocations()) {
      if (relocation.symbol >= elf.symbols.size()) continue;
      const auto callee = kernel_in(elf.symbols[relocation.symbol].section());
      const auto caller = kernel_in(section.header.sh_info);
      if (!callee || callee == caller) continue;
      callers.emplace(*callee, caller && is_call(relocation.type) ? *caller : anyone);
    }
  }
  std::set<std::size_t> reached = {kernel};
  for (std::vector<std::size_t> open = {kernel}; !open.empty();) {
    const auto [first, last] = callers.equal_range(open.back());
    open.pop_back();
    for (auto edge = first; edge != last; ++edge) {
      if (reached.insert(edge->second).second) open.push_back(edge->second);
    }
  }
  std::vector<std::size_t> entries;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (is_entry(i) && i != kernel && (reached.contains(i) || reached.contains(anyone)))
      entries.push_back(i);
  }
  return entries;
}

std::vector<std::size_t> EditableCubin::linked_banks_of(std::size_t kernel) const {
  std::set<std::size_t> sections = {kernels[kernel].linked_bank};
  if (!is_entry(kernel)) {
    for (const std::size_t entry : entries_that_reach(kernel))
      sections.insert(kernels[entry].linked_bank);
  }
  if (!has_linked_functions_) sections.insert(bank(kOwnBank));
  sections.erase(0);
  return {sections.begin(), sections.end()};
}

std::map<std::uint64_t, std::vector<std::uint32_t>> EditableCubin::branch_targets(
    std::size_t kernel) const {
  std::map<std::uint64_t, std::vector<std::uint32_t>> targets;
  for_each_attribute_of(kernel, [&](const Attribute& attribute) {
    add_branch_targets(attribute, extent_of(kernel), targets);
  });
  return targets;
}

Bytes EditableCubin::initial_value(std::uint32_t symbol) const {
  if (symbol >= elf.symbols.size() || elf.symbols[symbol].section() >= elf.sections.size())
    return {};
  const Elf64_Sym& entry = elf.symbols[symbol].entry;
  const elf::Model::Section& section = elf.sections[elf.symbols[symbol].section()];
  const Bytes data = section.content.bytes();
  const bool holds_variables = section.name == ".nv.global.init" || section.name == ".nv.constant3";
  if (!holds_variables || ELF64_ST_TYPE(entry.st_info) == STT_SECTION ||
      !fits(data, entry.st_value, entry.st_size))
    return {};
  return data.subspan(entry.st_value, entry.st_size);
}

std::optional<std::uint32_t> EditableCubin::find_symbol(std::string_view name) const {
  const auto found = symbols_.find(name);
  return found != symbols_.end() ? std::optional(found->second) : std::nullopt;
}

// Cubins mix local and global symbols, so a new one can go last and renumber nothing.
std::uint32_t EditableCubin::add_symbol(std::string_view name, std::uint8_t info,
                                        std::size_t section) {
  Elf64_Word& locals = elf.sections[elf.symbol_section()].header.sh_info;
  if (locals == elf.symbols.size()) ++locals;
  elf.symbols.push_back({name, {.st_info = info}});
  elf.symbols.back().set_section(section);
  symbols_.emplace(name, elf.symbols.size() - 1);
  return elf.symbols.size() - 1;
}

std::uint32_t EditableCubin::section_symbol(std::size_t section) {
  const std::string_view name = elf.sections[section].name;
  const auto found = find_symbol(name);
  if (found && elf.symbols[*found].section() == section) return *found;
  return add_symbol(name, ELF64_ST_INFO(STB_LOCAL, STT_SECTION), section);
}

void EditableCubin::add_bank(unsigned number) {
  if (has_bank(number) || number >= banks_.size()) return;
  module_section(concat(kBankPrefix, number),
                 {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_addralign = 4});
}

std::size_t EditableCubin::module_section(std::string_view name, const Elf64_Shdr& header) {
  if (const auto found = module_sections_.find(name); found != module_sections_.end())
    return found->second;
  const std::size_t index = elf.add_section(std::string(name), header, elf.symbol_section());
  sort_section(index);
  return index;
}

std::size_t EditableCubin::add_section(std::size_t kernel, std::string_view prefix,
                                       Elf64_Shdr header, std::size_t neighbour) {
  header.sh_info = kernels[kernel].text;
  header.sh_flags |= SHF_INFO_LINK;
  const std::string_view name = elf.sections[header.sh_info].name.substr(kTextPrefix.size());
  return elf.add_section(concat(prefix, name), header, neighbour);
}

// The parts are added up, so that their order does not count.
BankDigests digest_banks(const EditableCubin& cubin) {
  const elf::Model& elf = cubin.elf;
  BankDigests digests{};
  std::map<std::size_t, std::uint64_t*> by_section;
  for (unsigned bank = kOwnBank + 1; bank < digests.size(); ++bank) {
    if (!cubin.has_bank(bank)) continue;
    digests[bank] = digest_of(elf.sections[cubin.bank(bank)].content.bytes());
    by_section[cubin.bank(bank)] = &digests[bank];
  }
  if (by_section.empty()) return digests;

  const auto placed = [](std::string_view name, std::uint64_t offset) {
    return digest_of(as_bytes(concat(name, " ", offset)));
  };
  for (const elf::Model::Symbol& symbol : elf.symbols) {
    const auto bank = by_section.find(symbol.section());
    if (bank != by_section.end()) *bank->second += placed(symbol.name, symbol.entry.st_value);
  }
  for (const elf::Model::Section& section : elf.sections) {
    const auto bank = by_section.find(section.header.sh_info);
    if (!section.has_relocations() || bank == by_section.end()) continue;
    for (const elf::Relocation& relocation : section.relocations()) {
      if (relocation.symbol < elf.symbols.size())
        *bank->second += placed(elf.symbols[relocation.symbol].name, relocation.offset);
    }
  }
  return digests;
}

}  // namespace unkern::nvidia
