#include "object/container/coff.h"

#include <zlib.h>

#include "support/fail.h"

namespace unkern::container::coff {

/// Where the file header keeps its fields. That of /bigobj has wider section numbers.
struct File::Layout {
  std::size_t size;
  std::size_t machine;
  std::size_t section_count;
  std::size_t symbols;  // their offset, then their count
  std::size_t section_number_size;
};

namespace {

constexpr File::Layout kPlain{20, 0, 2, 8, 2};
constexpr File::Layout kBig{56, 6, 44, 48, 4};
constexpr std::size_t kLoaderHeaderSizeField = 16;

// A symbol: a name of 8 bytes, the value, the section's number, and then a SymbolTail.
constexpr std::size_t kValueField = 8;
constexpr std::size_t kSectionField = 12;
struct SymbolTail {
  static constexpr std::uint8_t kStatic = 3;
  std::uint16_t type;
  std::uint8_t storage;
  std::uint8_t extra_records;
};

bool holds_at(Bytes bytes, std::uint64_t offset, std::string_view text) {
  return fits(bytes, offset, 0) && as_text(bytes).substr(offset).starts_with(text);
}

/// Where the file header of a linked file starts, behind the DOS program and a mark.
std::optional<std::uint64_t> find_linked_header(Bytes bytes) {
  constexpr std::size_t kPointer = 0x3c;
  constexpr std::string_view kMark("PE\0\0", 4);
  if (!holds_at(bytes, 0, "MZ") || !fits(bytes, kPointer, 4)) return {};
  const std::uint64_t offset = read_at<std::uint32_t>(bytes, kPointer, "DOS header");
  return holds_at(bytes, offset, kMark) ? std::optional(offset + kMark.size()) : std::nullopt;
}

bool is_big_object(Bytes bytes) {
  return holds_at(bytes, 0, {"\0\0\xff\xff", 4}) &&
         holds_at(bytes, 12, "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8");
}

// It has no magic number, but it names a machine and has no loader header.
bool is_plain_object(Bytes bytes) {
  if (bytes.size() < kPlain.size) return false;
  const auto machine = read_at<std::uint16_t>(bytes, kPlain.machine, "COFF header");
  return (machine == kI386 || machine == kAmd64 || machine == kArm64) &&
         holds_at(bytes, kLoaderHeaderSizeField, {"\0\0", 2});
}

Linked read_loader_header(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  constexpr std::uint16_t kPe32 = 0x10b;
  constexpr std::uint16_t kPe32Plus = 0x20b;
  constexpr std::string_view kWhat = "optional header";
  slice(bytes, offset, size, kWhat);
  bytes = bytes.first(offset + size);
  const auto header = read_at<LoaderHeader>(bytes, offset, kWhat);
  if (header.magic != kPe32 && header.magic != kPe32Plus)
    fail(kWhat, " at ", Hex{offset}, ": unknown magic number ", Hex{header.magic});

  // Four sizes of stack and heap, and a reserved word, come before the count of directories.
  const std::size_t address_size = header.magic == kPe32 ? 4 : 8;
  const std::uint64_t count_offset = offset + sizeof header + 4 * address_size + 4;
  const auto count = read_at<std::uint32_t>(bytes, count_offset, kWhat);
  return {.header = header,
          .header_offset = offset,
          .base = header.magic == kPe32 ? header.base >> 32 : header.base,
          .address_size = address_size,
          .directories = slice_array(bytes, count_offset + sizeof count, count, sizeof(Directory),
                                     "data directories")};
}

std::uint64_t fold_to_16_bits(std::uint64_t sum) {
  while (sum >> 16 != 0) sum = (sum & 0xffff) + (sum >> 16);
  return sum;
}

// Carries go round, so wider words give the same sum.
std::uint64_t sum_of(Bytes bytes) {
  std::uint64_t sum = 0;
  std::size_t at = 0;
  for (; at + 4 <= bytes.size(); at += 4) sum += read_at<std::uint32_t>(bytes, at, "word");
  for (; at < bytes.size(); ++at) sum += std::uint64_t{bytes[at]} << 8 * (at % 2);
  return fold_to_16_bits(sum);
}

}  // namespace

Directory Linked::directory(Directory::Index index) const {
  const std::size_t offset = index * sizeof(Directory);
  return offset < directories.size() ? read_at<Directory>(directories, offset, "directory")
                                     : Directory{};
}

bool is_coff(Bytes bytes) {
  return find_linked_header(bytes) || is_big_object(bytes) || is_plain_object(bytes);
}

File::File(Bytes bytes) : bytes_(bytes), layout_(is_big_object(bytes) ? &kBig : &kPlain) {
  start_ = find_linked_header(bytes).value_or(0);
  sections_offset_ = start_ + slice(bytes, start_, layout_->size, "COFF header").size();
  machine_ = read_field(start_ + layout_->machine, sizeof machine_);
  if (start_ != 0) {
    const std::uint32_t size = read_field(start_ + kLoaderHeaderSizeField, 2);
    linked_ = read_loader_header(bytes, sections_offset_, size);
    sections_offset_ += size;
  }
  const std::uint32_t count =
      read_field(start_ + layout_->section_count, layout_->section_number_size);
  slice_array(bytes, sections_offset_, count, sizeof(SectionHeader), "section table");
  read_symbol_table();
  sections_.reserve(count);
  for (std::size_t i = 0; i < count; ++i) sections_.push_back(read_section(i));
  if (linked_) find_trailer(*linked_);
}

std::uint32_t File::read_field(std::uint64_t offset, std::size_t size) const {
  return size == 2 ? read_at<std::uint16_t>(bytes_, offset, "COFF field")
                   : read_at<std::uint32_t>(bytes_, offset, "COFF field");
}

void File::read_symbol_table() {
  const std::uint64_t offset = read_field(start_ + layout_->symbols, 4);
  if (offset == 0) return;
  const std::uint32_t count = read_field(start_ + layout_->symbols + 4, 4);
  symbols_ = slice_array(bytes_, offset, count, symbol_size(), "symbol table");
  const std::uint64_t end = offset + symbols_.size();
  const auto size = read_at<std::uint32_t>(bytes_, end, "string table");  // it counts itself
  strings_ = slice(bytes_, end, std::max<std::size_t>(size, sizeof size), "string table");
}

Section File::read_section(std::size_t index) const {
  const auto header = read_at<SectionHeader>(bytes_, header_offset(index), "section table");
  std::string_view name = as_text(bytes_).substr(header_offset(index), sizeof header.name);
  name = name.substr(0, name.find('\0'));
  if (name.starts_with('/') && !strings_.empty()) {
    if (const auto offset = parse_number(name.substr(1)))
      name = read_string(strings_, *offset, "section name");
  }
  if (header.offset == 0 || header.size == 0) return {name, header};
  Bytes data = slice(bytes_, header.offset, header.size, name.empty() ? "section" : name);
  if (linked_ && header.loaded_size != 0)
    data = data.first(std::min(header.size, header.loaded_size));
  return {name, header, data};
}

void File::find_trailer(Linked& linked) const {
  std::uint64_t start = header_offset(sections_.size());
  for (const Section& section : sections_) {
    if (!section.data.empty())
      start = std::max(start, std::uint64_t{section.header.offset} + section.header.size);
  }
  std::uint64_t end = bytes_.size();
  if (const Directory signature = linked.directory(Directory::kSignature); signature.size != 0) {
    linked.signature = slice(bytes_, signature.address, signature.size, "signature");
    end = signature.address;
    if (end < start) fail("signature at ", Hex{end}, ": it lies among the sections");
  }
  linked.trailer = bytes_.subspan(start, end - start);
}

std::vector<Relocation> File::relocations(const Section& section) const {
  constexpr std::size_t kSize = 10;
  const auto at = [&](std::uint64_t index) {
    const std::uint64_t offset = section.header.relocations_offset + index * kSize;
    slice(bytes_, offset, kSize, "relocation");
    return Relocation{read_field(offset, 4), read_field(offset + 4, 4),
                      static_cast<std::uint16_t>(read_field(offset + 8, 2))};
  };
  const bool many = (section.header.flags & SectionHeader::kManyRelocations) != 0;
  const std::uint32_t count = many ? at(0).offset : section.header.relocation_count;
  std::vector<Relocation> result;
  for (std::uint32_t i = many ? 1 : 0; i < count; ++i) result.push_back(at(i));
  return result;
}

std::size_t File::symbol_size() const {
  return kSectionField + layout_->section_number_size + sizeof(SymbolTail);
}

Symbol File::symbol(std::uint64_t index) const {
  const Bytes record = slice(symbols_, index * symbol_size(), symbol_size(), "symbol");
  const std::uint64_t offset = record.data() - bytes_.data();
  const auto tail = read_at<SymbolTail>(record, record.size() - sizeof(SymbolTail), "symbol");
  const std::size_t number = read_field(offset + kSectionField, layout_->section_number_size);
  return {.offset = offset,
          .value = read_field(offset + kValueField, 4),
          .section = number - 1,
          .extra_records = tail.extra_records,
          .defines_section =
              tail.storage == SymbolTail::kStatic && tail.type == 0 && tail.extra_records != 0};
}

std::vector<Symbol> File::symbols() const {
  std::vector<Symbol> result;
  for (std::uint64_t i = 0; i * symbol_size() < symbols_.size();)
    i += 1 + result.emplace_back(symbol(i)).extra_records;
  return result;
}

void File::set_symbol(Splices& splices, const Symbol& symbol) const {
  splices.overwrite(symbol.offset + kValueField, symbol.value);
  set_section_number(splices, symbol.offset + kSectionField, symbol.section + 1);
}

void File::set_symbols_offset(Splices& splices, std::uint32_t offset) const {
  splices.overwrite(start_ + layout_->symbols, offset);
}

void File::set_section_count(Splices& splices, std::uint32_t count) const {
  set_section_number(splices, start_ + layout_->section_count, count);
}

void File::set_section_number(Splices& splices, std::uint64_t offset, std::uint32_t number) const {
  layout_->section_number_size == 2 ? splices.overwrite(offset, static_cast<std::uint16_t>(number))
                                    : splices.overwrite(offset, number);
}

// The ones' complement sum of the file's 16-bit words, plus its size.
std::uint32_t file_checksum(const Rope& file) {
  std::uint64_t sum = 0;
  std::uint64_t offset = 0;
  for (const Rope::Piece& piece : file.pieces()) {
    sum += sum_of(piece.bytes) << 8 * (offset % 2);
    offset += piece.bytes.size() + piece.zeros;
  }
  return fold_to_16_bits(sum) + file.size();
}

// CRC-32, but neither started nor ended by inverting.
std::uint32_t section_checksum(Bytes content) {
  return ~crc32_z(UINT32_MAX, content.data(), content.size());
}

}  // namespace unkern::container::coff
