#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {
namespace {

template <typename T>
const T* at(const std::byte* pack, std::uint32_t offset) {
  return reinterpret_cast<const T*>(pack + offset);
}

}  // namespace

Table::Table(const std::byte* pack, std::size_t index) {
  const PackHeader& arrays = *at<PackHeader>(pack, 0);
  header_ = at<TableHeader>(pack, arrays.tables.first) + index;
  characters_ = at<char>(pack, arrays.characters);
  entries_ = at<Entry>(pack, arrays.entries);
  codes_ = at<std::uint16_t>(pack, arrays.codes);
  lookups_ = at<Lookup>(pack, arrays.lookups);
  indices_ = at<std::uint32_t>(pack, arrays.indices);
  slots_ = at<Slot>(pack, arrays.slots);
  forms_ = at<Form>(pack, arrays.forms);
  nodes_ = at<Node>(pack, arrays.nodes) + header_->nodes;
  buckets_ = at<Bucket>(pack, arrays.buckets);
  mnemonics_ = at<Mnemonic>(pack, arrays.mnemonics);
}

std::size_t Table::count(const std::byte* pack) { return at<PackHeader>(pack, 0)->tables.count; }

std::span<const std::uint32_t> Table::find_forms(Key mnemonic) const {
  const auto places = mnemonics();
  for (std::size_t place = home_of(mnemonic);; ++place) {
    const Mnemonic& found = places[place & (places.size() - 1)];
    if (found.key == mnemonic || found.key == 0) return indices(found.forms);
  }
}

PackedTable::PackedTable(const TableSpec& spec)
    : pack_(pack(std::array{&spec})), table_(std::as_bytes(std::span(pack_)).data(), 0) {}

}  // namespace unkern::gcn
