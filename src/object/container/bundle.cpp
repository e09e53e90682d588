#include "object/container/bundle.h"

#include <md5.h>

#include "object/container/magic.h"
#include "support/fail.h"

namespace unkern::container {
namespace {

constexpr std::string_view kBitcodeMagic = "BC\xc0\xde";
constexpr std::uint64_t kLongestList = 1 << 20;

// The sizes follow, and then the hash: in version 1 only the plain size, and in 32 bits up to 2.
struct CompressedHead {
  char magic[4];
  std::uint16_t version;
  std::uint16_t method;

  bool is_known() const { return version >= 1 && version <= 3; }
};
constexpr Compression kMethods[] = {Compression::kZlib, Compression::kZstd};

struct EntryRecord {
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t id_size;
};

std::size_t size_width(std::uint16_t version) { return version < 3 ? 4 : 8; }

std::size_t header_size(std::uint16_t version) {
  return sizeof(CompressedHead) + (version == 1 ? 1 : 2) * size_width(version) +
         sizeof(std::uint64_t);
}

std::uint64_t hash_of(Bytes bytes) {
  MD5_CTX context;
  std::uint8_t digest[MD5_DIGEST_LENGTH];
  MD5Init(&context);
  MD5Update(&context, bytes.data(), bytes.size());
  MD5Final(digest, &context);
  return read_at<std::uint64_t>(digest, 0, "hash");
}

std::string target_of(std::string_view id) {
  const std::size_t dash = id.find("-gfx");
  return dash == std::string_view::npos ? "" : read_arch(id.substr(dash + 1));
}

}  // namespace

Bundle::Bundle(Bytes bytes, std::size_t offset) {
  bytes = bytes.subspan(offset);
  within([&] { return concat("bundle at ", Hex{offset}); },
         [&] {
           if (as_text(bytes).starts_with(kCompressedBundleMagic)) return read_compressed(bytes);
           read_entries(bytes, bytes.size());
           stored_ = packed_ = bytes.first(plain_size_);
         });
}

void Bundle::read_compressed(Bytes bytes) {
  const auto head = read_at<CompressedHead>(bytes, 0, "header");
  if (!head.is_known()) fail("unknown version ", head.version);
  if (head.method >= std::size(kMethods)) fail("unknown compression method ", head.method);
  version_ = head.version;
  compression_ = kMethods[head.method];

  const Bytes header = slice(bytes, 0, header_size(version_), "header");
  const std::size_t hash_at = header.size() - sizeof hash_;
  const auto size_at = [&](std::size_t at) -> std::uint64_t {
    return version_ < 3 ? read_at<std::uint32_t>(header, at, "size")
                        : read_at<std::uint64_t>(header, at, "size");
  };
  const std::uint64_t plain_size = size_at(hash_at - size_width(version_));
  hash_ = read_at<std::uint64_t>(header, hash_at, "hash");
  const std::uint64_t total =
      version_ == 1 ? header.size() + packed_size(compression_, bytes.subspan(header.size()))
                    : size_at(sizeof head);
  if (total < header.size()) fail("a size of ", total, " bytes is less than its header's");
  stored_ = slice(bytes, 0, total, "compressed data");
  packed_ = stored_.subspan(header.size());
  check_unpacked_size(compression_, packed_.size(), plain_size);

  // The list nearly always ends before the first entry's usual place.
  try {
    read_entries(unpack_head(compression_, packed_, kBundleAlignment), plain_size);
  } catch (const Error&) {
    read_entries(unpack_head(compression_, packed_, kLongestList), plain_size);
  }
  plain_size_ = plain_size;
}

void Bundle::read_entries(Bytes head, std::uint64_t plain_size) {
  if (!as_text(head).starts_with(kPlainBundleMagic)) fail("wrong magic number");
  head = head.first(std::min<std::uint64_t>(head.size(), kLongestList));
  std::uint64_t at = kPlainBundleMagic.size();
  const auto count = read_at<std::uint64_t>(head, at, "count of entries");
  at += sizeof count;
  slice_array(head, at, count, sizeof(EntryRecord), "list of entries");
  entries_.clear();
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto record = read_at<EntryRecord>(head, at, "entry");
    const Bytes id = slice(head, at + sizeof record, record.id_size, "entry's id");
    if (record.offset > plain_size || record.size > plain_size - record.offset) {
      fail(printable(as_text(id)), ": ", record.size, " bytes at ", Hex{record.offset},
           " run past the end at ", Hex{plain_size});
    }
    entries_.push_back({std::string(as_text(id)), at, record.offset, record.size});
    at += sizeof record + id.size();
  }
  plain_size_ = at;
  for (const BundleEntry& entry : entries_) {
    if (entry.size != 0 && entry.offset < at)
      fail(printable(entry.id), ": it lies within the list of entries");
    plain_size_ = std::max(plain_size_, entry.offset + entry.size);
  }
}

Bytes Bundle::payload(const BundleEntry& entry) const {
  return compression_ == Compression::kNone ? stored_.subspan(entry.offset, entry.size) : packed_;
}

Image Bundle::describe(const BundleEntry& entry) const {
  ImageKind kind = ImageKind::kOther;
  if (entry.id.find("-amdgcn-") != std::string::npos)
    kind = is_bitcode(payload(entry)) ? ImageKind::kLto : ImageKind::kAmdgpu;
  return {.kind = kind,
          .arch = target_of(entry.id),
          .size = entry.size,
          .stored_size = payload(entry).size(),
          .compression = compression_};
}

Unpacked Bundle::open() const {
  if (compression_ == Compression::kNone) return {stored_};
  const std::scoped_lock lock(mutex_);
  if (const auto storage = unpacked_.lock()) return {Bytes(storage.get(), plain_size_), storage};
  Unpacked plain = unpack(compression_, packed_, plain_size_);
  if (const std::uint64_t hash = hash_of(plain.bytes); hash != hash_)
    fail("its bundle's hash is ", Hex{hash}, ", not the declared ", Hex{hash_});
  unpacked_ = plain.storage;
  return plain;
}

// An entry first uses up the padding behind it. Those after it then move by whole pages.
Rope Bundle::rebuild(const std::map<const BundleEntry*, Bytes>& contents, Effort effort) const {
  const Unpacked plain = open();
  Splices splices(plain.bytes);
  for (const auto& [entry, bytes] : contents) {
    std::uint64_t end = plain.bytes.size();
    for (const BundleEntry& other : entries_) {
      if (&other == entry || other.size == 0 || other.offset + other.size <= entry->offset)
        continue;
      if (other.offset < entry->offset + entry->size)
        fail(printable(entry->id), " shares its bytes with ", printable(other.id));
      end = std::min(end, other.offset);
    }
    const std::uint64_t room = end - entry->offset;
    Rope content(to_buffer(bytes));
    if (end != plain.bytes.size()) content.fill(room, kBundleAlignment);
    splices.replace(entry->offset, room, std::move(content));
  }
  const auto moved = splices.mover();
  for (const BundleEntry& entry : entries_) {
    const auto content = contents.find(&entry);
    const std::uint64_t size = content != contents.end() ? content->second.size() : entry.size;
    splices.overwrite(entry.record, EntryRecord{moved(entry.offset), size, entry.id.size()});
  }
  if (compression_ == Compression::kNone) return splices.apply();
  return compress(splices.apply().flatten(), effort);
}

Rope Bundle::compress(Bytes plain, Effort effort) const {
  const Buffer packed = pack(compression_, plain, effort);
  Buffer bytes(stored_.begin(), stored_.begin() + sizeof(CompressedHead));
  const auto append_size = [&](std::uint64_t size) {
    if (version_ < 3 && size >> 32 != 0)
      fail(size, " bytes are too many for a bundle of version ", version_);
    append(bytes, bytes_of(size).first(size_width(version_)));
  };
  if (version_ != 1) append_size(header_size(version_) + packed.size());
  append_size(plain.size());
  append(bytes, bytes_of(hash_of(plain)));
  append(bytes, packed);
  return Rope(std::move(bytes));
}

bool is_bitcode(Bytes bytes) { return as_text(bytes).starts_with(kBitcodeMagic); }

bool has_bundle_magic(Bytes bytes) {
  return as_text(bytes).starts_with(kPlainBundleMagic) ||
         as_text(bytes).starts_with(kCompressedBundleMagic);
}

std::string read_arch(std::string_view text) {
  constexpr std::size_t kLongest = 48;
  const std::size_t size = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789:+-_");
  return std::string(text.substr(0, std::min(size, kLongest)));
}

bool is_credible_bundle(Bytes bytes) {
  // Four capitals are common in text, and an exception for each would be slow.
  if (as_text(bytes).starts_with(kCompressedBundleMagic) &&
      fits(bytes, 0, sizeof(CompressedHead)) &&
      !read_at<CompressedHead>(bytes, 0, "header").is_known())
    return false;
  try {
    return has_bundle_magic(bytes) && !Bundle(bytes, 0).entries().empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace unkern::container
