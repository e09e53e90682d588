#include "nvidia/debug_section.h"

#include <algorithm>

#include "base/fail.h"
#include "nvidia/relocation_types.h"

namespace unkern::nvidia {

std::uint64_t Cursor::fixed(std::size_t size) {
  std::uint64_t value = 0;
  if (size > sizeof value) base::fail("at ", base::Hex{offset_}, ": a number of ", size, " bytes");
  std::ranges::copy(base::slice(bytes_, offset_, size, "debug data"),
                    reinterpret_cast<std::uint8_t*>(&value));
  offset_ += size;
  return value;
}

std::uint64_t Cursor::variable() {
  std::uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const std::uint64_t byte = fixed(1);
    if (shift < 64) value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

std::string_view Cursor::string() {
  const std::string_view text = base::read_string(bytes_, offset_, "debug data");
  offset_ += text.size() + 1;
  return text;
}

Cursor Cursor::unit() {
  constexpr std::uint64_t kLongForm = 0xffffffff;
  std::uint64_t length = fixed(4);
  const bool is_long = length == kLongForm;
  if (is_long) length = fixed(8);
  const std::uint64_t start = offset_;
  skip(length);
  Cursor content(bytes_.first(offset_), start);
  content.offset_size_ = is_long ? 8 : 4;
  return content;
}

DebugSection::DebugSection(EditableCubin& cubin, std::size_t index) : cubin_(cubin), index_(index) {
  const auto& sections = cubin.elf.sections;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    if (sections[i].has_relocations() && sections[i].header.sh_info == index) {
      tables_.push_back({i, sections[i].relocations()});
    }
  }
  for (Table& table : tables_) {
    for (elf::Relocation& relocation : table.relocations) {
      if (nvidia::address_size(relocation.type) == 0 ||
          relocation.symbol >= cubin.elf.symbols.size())
        continue;
      sites_.push_back(
          {relocation.offset, &relocation, sections[table.section].header.sh_type == SHT_RELA});
    }
  }
  std::ranges::sort(sites_, {}, &Site::offset);
}

const DebugSection::Site* DebugSection::site_at(std::uint64_t offset) const {
  const auto site = std::ranges::lower_bound(sites_, offset, {}, &Site::offset);
  return site != sites_.end() && site->offset == offset ? &*site : nullptr;
}

std::optional<CodePlace> DebugSection::code_at(std::uint64_t offset) const {
  const Site* site = site_at(offset);
  if (site == nullptr) return {};
  const elf::Model::Symbol& symbol = cubin_.elf.symbols[site->relocation->symbol];
  const auto kernel = cubin_.kernel_in(symbol.section());
  if (!kernel) return {};
  return CodePlace{*kernel, symbol.entry.st_value +
                                number_at(offset, nvidia::address_size(site->relocation->type))};
}

std::uint64_t DebugSection::number_at(std::uint64_t offset, std::size_t size) const {
  const Site* site = site_at(offset);
  return site != nullptr && site->has_addend ? site->relocation->addend
                                             : Cursor(bytes(), offset).fixed(size);
}

// Beside an addend, ptxas leaves either zeros or a copy of it.
void DebugSection::set_number(std::uint64_t offset, std::size_t size, std::uint64_t value) {
  const std::uint64_t old = number_at(offset, size);
  if (old == value) return;
  if (size < sizeof value && value >> 8 * size != 0) {
    base::fail("at ", base::Hex{offset}, ": ", base::Hex{value}, " no longer fits its ", size,
               " bytes");
  }
  if (Cursor(bytes(), offset).fixed(size) == old) {
    std::ranges::copy(base::bytes_of(value).first(size),
                      cubin_.elf.sections[index_].content.edit().data() + offset);
  }
  if (const Site* site = site_at(offset); site != nullptr && site->has_addend) {
    site->relocation->addend = static_cast<std::int64_t>(value);
    changed_ = true;
  }
}

void DebugSection::move_relocated_addresses(const Mover& move) {
  for (const Site& site : sites_) {
    const auto place = code_at(site.offset);
    if (!place) continue;
    const std::uint64_t symbol = cubin_.elf.symbols[site.relocation->symbol].entry.st_value;
    set_number(site.offset, nvidia::address_size(site.relocation->type),
               move(place->kernel, place->offset) - move(place->kernel, symbol));
  }
}

void DebugSection::replace(Buffer bytes, const std::function<std::uint64_t(std::uint64_t)>& moved) {
  cubin_.elf.sections[index_].content = elf::Content(std::move(bytes));
  for (Site& site : sites_) site.offset = moved(site.offset);
  for (Table& table : tables_) {
    for (elf::Relocation& relocation : table.relocations)
      relocation.offset = moved(relocation.offset);
  }
  changed_ = true;
}

void DebugSection::save() {
  if (!changed_) return;
  for (const Table& table : tables_)
    cubin_.elf.sections[table.section].set_relocations(table.relocations);
}

}  // namespace unkern::nvidia
