#include "text/symbols.h"

namespace unkern {

Symbols Symbols::for_relocations_in(const elf::Model::Section& table) const {
  const std::size_t link = table.header.sh_link;
  if (link >= elf.sections.size() || elf.sections[link].header.sh_type != SHT_DYNSYM) return *this;
  struct Dynamic {
    std::vector<elf::Model::Symbol> symbols;
    std::unordered_map<std::string_view, std::uint32_t> by_name;
  };
  const auto dynamic = std::make_shared<Dynamic>(Dynamic{elf.symbols_in(elf.sections[link])});
  for (std::uint32_t i = 0; i < dynamic->symbols.size(); ++i)
    dynamic->by_name.emplace(dynamic->symbols[i].name, i);

  Symbols result = *this;
  result.all = dynamic->symbols;
  result.find = [dynamic](std::string_view name) {
    const auto found = dynamic->by_name.find(name);
    return found == dynamic->by_name.end() ? std::nullopt : std::optional(found->second);
  };
  return result;
}

}  // namespace unkern
