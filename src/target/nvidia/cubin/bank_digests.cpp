#include "target/nvidia/cubin/bank_digests.h"

#include "support/digest.h"

namespace unkern::nvidia {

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
