#include <unkern/table.h>

#include "gcn/table.h"
#include "isa/table.h"

// The packs that the build made of tables/. An array in C++ would take the compiler minutes.
asm(".pushsection .rodata\n"
    ".balign 64\n"
    "unkern_built_in_tables: .incbin \"" UNKERN_PACK
    "\"\n"
    ".balign 64\n"
    "unkern_built_in_gcn_tables: .incbin \"" UNKERN_GCN_PACK
    "\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const std::byte unkern_built_in_tables[];
extern "C" [[gnu::visibility("hidden")]] const std::byte unkern_built_in_gcn_tables[];

namespace unkern {

std::optional<Table> Table::built_in(std::string_view arch) {
  if (const gcn::Processor* processor = gcn::find_processor(arch)) {
    for (std::size_t i = 0; i < gcn::Table::count(unkern_built_in_gcn_tables); ++i) {
      const gcn::Table table(unkern_built_in_gcn_tables, i);
      if (&table.processor() == processor) return Table(std::make_shared<gcn::Table>(table));
    }
  }
  for (std::size_t i = 0; i < isa::Table::count(unkern_built_in_tables); ++i) {
    const isa::Table table(unkern_built_in_tables, i);
    if (table.arch() == arch) return Table(std::make_shared<isa::Table>(table));
  }
  return std::nullopt;
}

std::vector<Table> Table::all_built_in() {
  std::vector<Table> tables;
  for (std::size_t i = 0; i < isa::Table::count(unkern_built_in_tables); ++i) {
    tables.push_back(Table(std::make_shared<isa::Table>(unkern_built_in_tables, i)));
  }
  for (std::size_t i = 0; i < gcn::Table::count(unkern_built_in_gcn_tables); ++i) {
    tables.push_back(Table(std::make_shared<gcn::Table>(unkern_built_in_gcn_tables, i)));
  }
  return tables;
}

}  // namespace unkern
