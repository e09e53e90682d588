#include "object/container/offload_binary.h"

#include "object/container/bare_image.h"
#include "object/container/bundle.h"
#include "object/container/magic.h"
#include "object/elf/file.h"

namespace unkern::container {
namespace {

// All offsets count from the header.
struct OffloadHeader {
  char magic[4];
  std::uint32_t version;
  std::uint64_t size;
  std::uint64_t entries_offset;
  std::uint64_t entries;  // in version 1 the size of the one entry, and later their number

  bool is_known() const { return version == 1 || version == 2; }
  std::uint64_t count() const { return version == 1 ? 1 : entries; }
};

struct OffloadRecord {
  enum Kind : std::uint16_t { kObject = 1, kCubin = 3, kPtx = 5 };

  std::uint16_t kind;
  std::uint16_t producer;
  std::uint32_t flags;
  std::uint64_t strings_offset;
  std::uint64_t string_count;
  std::uint64_t image_offset;
  std::uint64_t image_size;
};

// In version 2 the value's size follows. Both strings end in a NUL all the same.
struct StringRecord {
  std::uint64_t key;
  std::uint64_t value;
};

constexpr std::uint64_t kOffloadAlignment = 8;
constexpr std::uint64_t kMostStrings = 256;  // of one entry; clang writes a handful
constexpr std::uint32_t kOffloadingSectionType = 0x6fff4c0b;  // SHT_LLVM_OFFLOADING

/// No string that matters here is longer, and many records may point to one that is.
std::string_view start_of_string(Bytes binary, std::uint64_t offset) {
  constexpr std::size_t kLongest = 64;
  slice(binary, offset, 1, "string");
  const std::string_view text = as_text(binary).substr(offset, kLongest);
  return text.substr(0, text.find('\0'));
}

// The packer takes the declared kind from a file's extension, so the bytes know better. What is
// declared to be machine code and is none counts as such, so that opening it reports the damage.
ImageKind kind_of_offloaded(Bytes image, std::uint16_t declared, std::string_view triple) {
  constexpr std::size_t kPtxHead = 4096;
  if (const auto kind = kind_of_elf(image)) return *kind;
  if (is_bitcode(image)) return ImageKind::kLto;
  const bool is_declared_code =
      declared == OffloadRecord::kObject || declared == OffloadRecord::kCubin;
  if (triple.starts_with("nvptx")) {
    if (declared == OffloadRecord::kPtx ||
        as_text(image).substr(0, kPtxHead).find(".version ") != std::string_view::npos)
      return ImageKind::kPtx;
    if (is_declared_code) return ImageKind::kCubin;
  }
  return triple.starts_with("amdgcn") && is_declared_code ? ImageKind::kAmdgpu : ImageKind::kOther;
}

// A static library has millions of sections, so their names are not read a second time for this.
bool has_offloading_section_type(Bytes host) {
  const elf::SectionTable table(host);
  for (std::uint64_t i = 0; table.header.e_shoff != 0 && i < table.count(); ++i) {
    if (table.at(i).sh_type == kOffloadingSectionType) return true;
  }
  return false;
}

}  // namespace

OffloadBinary::OffloadBinary(Bytes bytes, std::size_t offset) {
  within([&] { return concat("offload binary at ", Hex{offset}); },
         [&] { read_entries(bytes.subspan(offset)); });
}

void OffloadBinary::read_entries(Bytes bytes) {
  if (!has_offload_magic(bytes)) fail("wrong magic number");
  const auto header = read_at<OffloadHeader>(bytes, 0, "header");
  if (!header.is_known()) fail("unknown version ", header.version);
  if (header.size < sizeof header)
    fail("a size of ", header.size, " bytes is less than its header's");
  stored_ = slice(bytes, 0, header.size, "content");
  const Bytes records = slice_array(stored_, header.entries_offset, header.count(),
                                    sizeof(OffloadRecord), "list of entries");
  tables_end_ = std::max(sizeof header, header.entries_offset + records.size());
  for (std::uint64_t at = 0; at < records.size(); at += sizeof(OffloadRecord))
    read_entry(header.entries_offset + at, header.version);

  std::ranges::stable_sort(entries_, {}, [](const auto& entry) { return entry.image.data(); });
  const auto overlap = [](const OffloadEntry& first, const OffloadEntry& second) {
    return first.image.data() + first.image.size() > second.image.data();
  };
  if (std::ranges::adjacent_find(entries_, overlap) != entries_.end()) fail("its images overlap");
}

void OffloadBinary::read_entry(std::uint64_t record, std::uint32_t version) {
  const auto fields = read_at<OffloadRecord>(stored_, record, "entry");
  if (fields.string_count > kMostStrings)
    fail(fields.string_count, " strings in an entry are past the limit of ", kMostStrings);
  const std::size_t step = sizeof(StringRecord) + (version == 1 ? 0 : sizeof(std::uint64_t));
  const Bytes strings =
      slice_array(stored_, fields.strings_offset, fields.string_count, step, "list of strings");
  std::string_view triple;
  std::string_view arch;
  for (std::size_t at = 0; at < strings.size(); at += step) {
    const auto [key, value] = read_at<StringRecord>(strings, at, "string");
    const std::string_view name = start_of_string(stored_, key);
    if (name == "triple") triple = start_of_string(stored_, value);
    if (name == "arch") arch = start_of_string(stored_, value);
    tables_end_ = std::max({tables_end_, fields.strings_offset + at + step, key + 1, value + 1});
  }
  if (fields.image_size == 0) return;
  if (fields.image_offset < sizeof(OffloadHeader)) fail("an image lies within the header");
  const Bytes image = slice(stored_, fields.image_offset, fields.image_size, "image");
  entries_.push_back({record, image, kind_of_offloaded(image, fields.kind, triple),
                      arch.starts_with("sm_") || arch.starts_with("gfx") ? read_arch(arch) : ""});
}

// What lies behind an image keeps its alignment.
Rope OffloadBinary::rebuild(const std::map<const OffloadEntry*, Rope>& images) const {
  Splices splices(stored_);
  for (const auto& [entry, image] : images) {
    const std::uint64_t offset = offset_in(stored_, entry->image);
    if (offset < tables_end_)
      fail("an offload binary with strings behind an image is not rewritten");
    std::uint64_t room = entry->image.size();
    if (entry == &entries_.back() && all_zero(stored_.subspan(offset + room)))
      room = stored_.size() - offset;
    Rope padded = image;
    padded.pad_to(image.size() + (room - image.size()) % kOffloadAlignment);
    splices.replace(offset, room, std::move(padded));
  }
  const auto moved = splices.mover();
  splices.overwrite(offsetof(OffloadHeader, size), moved(stored_.size()));
  for (const OffloadEntry& entry : entries_) {
    splices.overwrite(entry.record + offsetof(OffloadRecord, image_offset),
                      moved(offset_in(stored_, entry.image)));
    if (const auto image = images.find(&entry); image != images.end())
      splices.overwrite(entry.record + offsetof(OffloadRecord, image_size), image->second.size());
  }
  return splices.apply();
}

bool has_offload_magic(Bytes bytes) { return as_text(bytes).starts_with(kOffloadBinaryMagic); }

bool is_credible_offload_binary(Bytes bytes) {
  if (!has_offload_magic(bytes) || !fits(bytes, sizeof(OffloadHeader), sizeof(OffloadRecord)))
    return false;
  const auto header = read_at<OffloadHeader>(bytes, 0, "header");
  const auto first = read_at<OffloadRecord>(bytes, sizeof header, "entry");
  return header.is_known() && header.entries_offset == sizeof header &&
         first.strings_offset == sizeof header + header.count() * sizeof first;
}

bool is_offloading_section(std::string_view name) {
  return name.starts_with(".llvm.offloading") || name == ".llvm.of";
}

std::vector<HostSection> excluded_offloading_sections(Bytes host) {
  std::vector<HostSection> sections;
  if (!elf::peek_machine(host)) {
    const coff::File file(host);
    for (const coff::Section& section : file.sections()) {
      if (is_offloading_section(section.name) &&
          (section.header.flags & coff::SectionHeader::kDiscardable) != 0)
        sections.push_back({section.name, section.data});
    }
  } else if (has_offloading_section_type(host)) {
    const elf::File file(host);
    for (const elf::Section& section : file.sections()) {
      if (section.type == kOffloadingSectionType)
        sections.push_back({section.name, file.data(section)});
    }
  }
  std::erase_if(sections, [](const HostSection& section) { return section.data.empty(); });
  return sections;
}

}  // namespace unkern::container
