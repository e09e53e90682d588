#include <unkern/table.h>

#include <algorithm>

#include "base/fail.h"
#include "isa/table.h"
#include "isa/table_file.h"

namespace unkern {

namespace {

std::shared_ptr<const isa::Table> packed(const isa::TableSpec& spec, std::string_view name) {
  const auto owner = base::within([&] { return base::printable(name); },
                                  [&] { return std::make_shared<isa::PackedTable>(spec); });
  return {owner, &**owner};
}

}  // namespace

Table Table::load(const std::filesystem::path& path) {
  return Table(packed(isa::read_table(path), path.string()));
}

Table Table::parse(std::string_view text, const std::string& name) {
  return Table(packed(isa::parse_table(text, name), name));
}

const isa::Table& Table::impl() const {
  if (gcn_) base::fail("the table is for ", arch(), ", and this takes one of NVIDIA's");
  return *impl_;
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
