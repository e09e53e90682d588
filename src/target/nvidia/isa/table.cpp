#include "target/nvidia/isa/table.h"

#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"

namespace unkern::isa {

Table::Table(const void* pack, std::size_t index) {
  const Slice<std::byte>* entry = static_cast<const Directory*>(pack)->data();
  const auto locate = [&]<typename T>(View<T>& array) {
    const void* start = static_cast<const std::byte*>(pack) + entry->first;
    array = {static_cast<const T*>(start), entry->count / sizeof(T)};
    ++entry;
  };
  std::apply([&](auto&... arrays) { (locate(arrays), ...); }, arrays_);
  architecture_ = &all<Architecture>()[index];
}

std::uint32_t Table::trait(std::string_view name) const {
  std::string_view names = text(architecture_->traits);
  for (std::uint32_t flag = 1; !names.empty(); flag <<= 1) {
    if (take_until(names, ' ') == name) return flag;
  }
  return 0;
}

bool Table::has_rows_for(const Form& of, Word word) const {
  return std::ranges::all_of(get(of.choices), [&](const Choice& choice) {
    return select_row(*this, choice, word).has_value();
  });
}

const Mnemonic* Table::find_mnemonic(TokenKey key) const {
  const auto sorted = mnemonics();
  const auto found = std::ranges::lower_bound(sorted, key, {}, &Mnemonic::key);
  return found != sorted.end() && found->key == key ? &*found : nullptr;
}

}  // namespace unkern::isa
