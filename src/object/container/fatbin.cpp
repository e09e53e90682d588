#include "object/container/fatbin.h"

#include "object/container/compression.h"
#include "object/container/magic.h"
#include "support/fail.h"

namespace unkern::container {
namespace {

// The magic number 0xba55ed50, version 1 and a header size of 16.
constexpr std::string_view kSignature("\x50\xed\x55\xba\x01\x00\x10\x00", 8);
constexpr std::size_t kEntryAlignment = 8;

bool is_credible_entry(Bytes bytes, std::size_t offset) {
  if (!fits(bytes, offset, sizeof(EntryHeader))) return false;
  const auto header = read_at<EntryHeader>(bytes, offset, "entry");
  return (header.version == EntryHeader::kCurrent || header.version == EntryHeader::kFirst) &&
         std::has_single_bit(header.kind) && header.header_size >= header.stored_size() &&
         header.header_size % kEntryAlignment == 0 && fits(bytes, offset, header.header_size);
}

std::string_view read_text(Bytes header, std::uint32_t offset, std::uint32_t size,
                           std::string_view what) {
  const std::string_view text = size == 0 ? "" : as_text(slice(header, offset, size, what));
  return text.substr(0, text.find('\0'));
}

ImageKind kind_of(const EntryHeader& header) {
  switch (header.kind) {
    case EntryHeader::kElf:
      return ImageKind::kCubin;
    case EntryHeader::kPtx:
    case EntryHeader::kRelocatablePtx:
      return ImageKind::kPtx;
    case EntryHeader::kNvvm:
      return ImageKind::kLto;
    default:
      return ImageKind::kOther;
  }
}

Compression compression_of(const EntryHeader& header) {
  switch (header.flags & EntryHeader::kAnyCompression) {
    case 0:
      return Compression::kNone;
    case EntryHeader::kLz4:
      return Compression::kLz4;
    case EntryHeader::kZlib:
      return Compression::kZlib;
    case EntryHeader::kZstd:
      return Compression::kZstd;
    default:
      return Compression::kUnknown;
  }
}

std::string_view arch_suffix(const EntryHeader& header) {
  if (header.has(EntryHeader::kArchSpecific)) return "a";
  return header.has(EntryHeader::kFamilySpecific) ? "f" : "";
}

}  // namespace

bool has_fatbin_magic(Bytes bytes) { return as_text(bytes).starts_with(kFatbinMagic); }

bool is_credible_fatbin(Bytes bytes) {
  return as_text(bytes).starts_with(kSignature) && is_credible_entry(bytes, sizeof(FatbinHeader));
}

std::size_t find_fatbin(Bytes bytes, std::size_t from) {
  return find_magic(bytes, from, is_credible_fatbin);
}

std::optional<std::size_t> find_predecessor(Bytes bytes) {
  // Its magic number and its version, from 1 to 4, are each an `unsigned long`.
  constexpr std::string_view kOldMagic = "\x01\x5a\xe5\x1e";
  struct Start {
    std::uint32_t magic, next[2];
  };
  const std::string_view text = as_text(bytes);
  for (std::size_t at = text.find(kOldMagic); fits(bytes, at, sizeof(Start));
       at = text.find(kOldMagic, at + 1)) {
    const auto start = read_at<Start>(bytes, at, "__cudaFatCudaBinary");
    const std::uint32_t version = start.next[start.next[0] == 0 ? 1 : 0];
    if (version >= 1 && version <= 4) return at;
  }
  return {};
}

std::size_t find_entry(Bytes bytes, std::size_t from) {
  while (from < bytes.size() && !is_credible_entry(bytes, from)) from += kEntryAlignment;
  return std::min(from, bytes.size());
}

FatbinHeader read_fatbin_header(Bytes bytes, std::size_t offset) {
  const auto header = read_at<FatbinHeader>(bytes, offset, "fatbin header");
  const Bytes start = bytes.subspan(offset);
  if (!has_fatbin_magic(start)) fail("fatbin at ", Hex{offset}, ": wrong magic number");
  if (!as_text(start).starts_with(kSignature)) {
    fail("fatbin at ", Hex{offset}, ": unknown version ", header.version, " with a header of ",
         header.header_size, " bytes");
  }
  return header;
}

FatbinEntry read_entry(Bytes bytes, std::size_t offset) {
  FatbinEntry entry{.header = read_at<EntryHeader>(bytes, offset, "entry header")};
  EntryHeader& header = entry.header;
  const Bytes head = slice(bytes, offset, header.header_size, "entry header");
  if (!is_credible_entry(bytes, offset)) {
    fail("entry header at ", Hex{offset}, ": not one, with kind ", header.kind, ", version ",
         Hex{header.version}, " and size ", header.header_size);
  }

  if (header.version == EntryHeader::kFirst) {
    header.unpacked_size = 0;
    if (header.has(EntryHeader::kAnyCompression))
      fail("entry header at ", Hex{offset}, ": compressed, but too old to say to what size");
  }

  entry.payload = slice(bytes, offset + head.size(), header.payload_size, "payload");
  if (header.has(EntryHeader::kAnyCompression) && !header.has(EntryHeader::kZlib)) {
    entry.payload = slice(entry.payload, 0, header.compressed_size, "compressed data");
  }
  entry.identifier =
      read_text(head, header.identifier_offset, header.identifier_size, "identifier");
  if (header.options_offset != 0) {
    struct Place {
      std::uint32_t offset, size;
    };
    const auto place = read_at<Place>(head, header.options_offset, "options");
    entry.options = read_text(head, place.offset, place.size, "options");
  }
  return entry;
}

Image describe(const FatbinEntry& entry) {
  const EntryHeader& header = entry.header;
  const Compression compression = compression_of(header);
  const std::uint64_t size =
      compression == Compression::kNone ? entry.payload.size() : header.unpacked_size;
  check_unpacked_size(compression, entry.payload.size(), size);
  return {.kind = kind_of(header),
          .arch = concat("sm_", header.sm, arch_suffix(header)),
          .size = size,
          .stored_size = entry.payload.size(),
          .compression = compression};
}

Buffer make_fatbin(std::span<const PlainCubin> cubins) {
  Buffer bytes(sizeof(FatbinHeader));
  for (const auto& [sm, cubin] : cubins) {
    const EntryHeader header{.kind = EntryHeader::kElf,
                             .version = EntryHeader::kCurrent,
                             .header_size = sizeof header,
                             .payload_size = align_up(cubin.size(), 8),
                             .minor_version = 7,
                             .major_version = 1,
                             .sm = sm,
                             .flags = EntryHeader::k64Bit | EntryHeader::kLinux};
    append(bytes, bytes_of(header));
    append(bytes, cubin);
    bytes.resize(align_up(bytes.size(), 8));
  }
  std::ranges::copy(kSignature, bytes.begin());
  write_at(bytes, kSignature.size(), bytes.size() - sizeof(FatbinHeader), "the fatbin's size");
  return bytes;
}

}  // namespace unkern::container
