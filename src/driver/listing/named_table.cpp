#include "driver/listing/named_table.h"

#include "support/fail.h"
#include "target/arch_names.h"

namespace unkern::listing {

Table named_table(std::string_view arch, const std::filesystem::path& file) {
  if (!file.empty()) {
    Table table = Table::load(file);
    if (arch.empty() || target::base_arch(arch) == target::base_arch(table.arch())) return table;
    fail(printable(file.native()), ": the table is for ", printable(table.arch()), ", not ",
         printable(arch));
  }
  if (arch.empty()) fail("--arch is required");
  if (const auto table = Table::built_in(arch)) return *table;
  fail("there is no table for ", printable(arch), "; `unkern archs` lists those built in");
}

}  // namespace unkern::listing
