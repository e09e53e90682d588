#include <unkern/table.h>

#include <algorithm>

#include "base/fail.h"
#include "isa/table.h"
#include "isa/table_file.h"

// The pack that the build made of tables/. An array in C++ would take the compiler minutes.
asm(".pushsection .rodata\n"
    ".balign 64\n"
    "unkern_built_in_tables: .incbin \"" UNKERN_PACK
    "\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const std::byte unkern_built_in_tables[];

namespace unkern {

std::optional<Table> Table::built_in(std::string_view arch) {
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
  return tables;
}

Table Table::load(const std::filesystem::path& path) {
  const isa::TableSpec spec = isa::read_table(path);
  const auto packed = base::within([&] { return base::printable(path.native()); },
                                   [&] { return std::make_shared<isa::PackedTable>(spec); });
  return Table({packed, &**packed});
}

std::string_view Table::arch() const { return impl_->arch(); }
std::string_view Table::oracle() const { return impl_->oracle(); }
std::size_t Table::form_count() const { return impl_->form_indices().size(); }

std::vector<std::string_view> Table::mnemonics() const {
  std::vector<std::string_view> names;
  for (const isa::Mnemonic& mnemonic : impl_->mnemonics())
    names.push_back(impl_->text(mnemonic.name));
  std::ranges::sort(names);
  return names;
}

}  // namespace unkern
