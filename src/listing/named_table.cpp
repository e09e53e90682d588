#include "listing/named_table.h"

#include "base/fail.h"
#include "model/names.h"

namespace unkern::listing {

Table named_table(std::string_view arch, const std::filesystem::path& file) {
  if (!file.empty()) {
    Table table = Table::load(file);
    if (arch.empty() || model::base_arch(arch) == model::base_arch(table.arch())) return table;
    base::fail(base::printable(file.native()), ": the table is for ", base::printable(table.arch()),
               ", not ", base::printable(arch));
  }
  if (arch.empty()) base::fail("--arch is required");
  if (const auto table = Table::built_in(arch)) return *table;
  base::fail("there is no table for ", base::printable(arch),
             "; `unkern archs` lists those built in");
}

}  // namespace unkern::listing
