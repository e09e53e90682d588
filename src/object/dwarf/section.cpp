#include "object/dwarf/section.h"

namespace unkern::dwarf {

std::uint64_t Cursor::fixed(std::size_t size) {
  std::uint64_t value = 0;
  if (size > sizeof value) fail("at ", Hex{offset_}, ": a number of ", size, " bytes");
  std::ranges::copy(slice(bytes_, offset_, size, "debug data"),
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
  const std::string_view text = read_string(bytes_, offset_, "debug data");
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

Buffer encode_variable(std::uint64_t number) {
  Buffer bytes;
  for (; number >= 0x80; number >>= 7) bytes.push_back(number | 0x80);
  bytes.push_back(number);
  return bytes;
}

Section::Section(elf::Model& elf, std::size_t index, const Conventions& conventions)
    : elf_(elf), conventions_(conventions), index_(index) {
  const auto& sections = elf.sections;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    if (sections[i].has_relocations() && sections[i].header.sh_info == index) {
      tables_.push_back({i, sections[i].relocations()});
    }
  }
  for (Table& table : tables_) {
    for (elf::Relocation& relocation : table.relocations) {
      if (conventions_.address_size(relocation.type) == 0 ||
          relocation.symbol >= elf.symbols.size())
        continue;
      sites_.push_back(
          {relocation.offset, &relocation, sections[table.section].header.sh_type == SHT_RELA});
    }
  }
  std::ranges::sort(sites_, {}, &Site::offset);
}

const Section::Site* Section::site_at(std::uint64_t offset) const {
  const auto site = std::ranges::lower_bound(sites_, offset, {}, &Site::offset);
  return site != sites_.end() && site->offset == offset ? &*site : nullptr;
}

std::optional<CodePlace> Section::code_at(std::uint64_t offset) const {
  const Site* site = site_at(offset);
  if (site == nullptr) {
    // A linker puts a zero for code that it has dropped.
    const std::uint64_t address = is_linked() ? number_at(offset, address_size()) : 0;
    return address != 0 ? std::optional(CodePlace{0, address}) : std::nullopt;
  }
  const elf::Model::Symbol& symbol = elf_.symbols[site->relocation->symbol];
  const auto unit = conventions_.unit_in(symbol.section());
  if (!unit) return {};
  return CodePlace{*unit, symbol.entry.st_value +
                              number_at(offset, conventions_.address_size(site->relocation->type))};
}

std::optional<CodePlace> Section::note_address(std::uint64_t offset, Side side) {
  const auto place = code_at(offset);
  if (place && (is_linked() || side == Side::kEnd)) noted_.emplace(offset, side);
  return place;
}

std::uint64_t Section::number_at(std::uint64_t offset, std::size_t size) const {
  const Site* site = site_at(offset);
  return site != nullptr && site->has_addend ? site->relocation->addend
                                             : Cursor(bytes(), offset).fixed(size);
}

// Beside an addend, ptxas leaves either zeros or a copy of it.
void Section::set_number(std::uint64_t offset, std::size_t size, std::uint64_t value) {
  const std::uint64_t old = number_at(offset, size);
  if (old == value) return;
  if (size < sizeof value && value >> 8 * size != 0) {
    fail("at ", Hex{offset}, ": ", Hex{value}, " no longer fits its ", size, " bytes");
  }
  if (Cursor(bytes(), offset).fixed(size) == old) {
    std::ranges::copy(bytes_of(value).first(size),
                      elf_.sections[index_].content.edit().data() + offset);
  }
  if (const Site* site = site_at(offset); site != nullptr && site->has_addend) {
    site->relocation->addend = static_cast<std::int64_t>(value);
    changed_ = true;
  }
}

void Section::move_size(std::uint64_t offset, std::size_t size,
                        const std::optional<CodePlace>& start, const Mover& move) {
  if (!start) return;
  set_number(offset, size, moved_distance(move, *start, number_at(offset, size), Side::kEnd));
}

void Section::move_addresses(const Mover& move) {
  for (const auto& [offset, side] : noted_) {
    if (!is_relocated(offset))
      set_number(offset, address_size(), move({0, number_at(offset, address_size())}, side));
  }
  for (const Site& site : sites_) {
    const auto place = code_at(site.offset);
    if (!place) continue;
    const std::uint64_t symbol = elf_.symbols[site.relocation->symbol].entry.st_value;
    const auto noted = noted_.find(site.offset);
    const Side side = noted != noted_.end() ? noted->second : Side::kStart;
    set_number(site.offset, conventions_.address_size(site.relocation->type),
               move(*place, side) - move({place->unit, symbol}, Side::kStart));
  }
}

void Section::replace(Buffer bytes, const std::function<std::uint64_t(std::uint64_t)>& moved) {
  elf_.sections[index_].content = elf::Content(std::move(bytes));
  for (const auto& [offset, side] : std::exchange(noted_, {})) noted_[moved(offset)] = side;
  for (Site& site : sites_) site.offset = moved(site.offset);
  for (Table& table : tables_) {
    for (elf::Relocation& relocation : table.relocations)
      relocation.offset = moved(relocation.offset);
  }
  changed_ = true;
}

void Section::save() {
  if (!changed_) return;
  for (const Table& table : tables_)
    elf_.sections[table.section].set_relocations(table.relocations);
}

}  // namespace unkern::dwarf
