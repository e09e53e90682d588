#include "object/container/kpack.h"

#include "object/container/bundle.h"
#include "object/container/magic.h"
#include "support/fail.h"

namespace unkern::container {
namespace {

struct KpackHeader {
  char magic[4];
  std::uint32_t version;
  std::uint64_t table_offset;
};

// The frames follow their count, and each frame follows its size.
using FrameNumber = std::uint32_t;

msgpack::Value required(const msgpack::Value& map, std::string_view key, msgpack::Kind kind) {
  const msgpack::Value value = map[key];
  if (value.kind() != kind) fail("`", key, "` is missing, or of the wrong type");
  return value;
}

std::uint64_t required_number(const msgpack::Value& map, std::string_view key) {
  return required(map, key, msgpack::Kind::kUnsigned).number();
}

template <typename Taker>
void for_each_pair(const msgpack::Value& map, const Taker& take) {
  if (map.kind() != msgpack::Kind::kMap) fail("it is not a map");
  const std::vector<msgpack::Value> items = map.items();
  for (std::size_t i = 0; i < items.size(); i += 2) {
    const std::string_view key = items[i].text();
    within([&] { return printable(key); }, [&] { take(key, items[i + 1]); });
  }
}

}  // namespace

Kpack::Kpack(Bytes file) : file_(file) {
  const auto header = read_at<KpackHeader>(file, 0, "kpack header");
  if (header.version != 1) fail("kpack header at 0x0: unknown version ", header.version);
  slice(file, header.table_offset, 1, "kpack table of contents");
  body_ = file.first(header.table_offset);
  within([&] { return concat("kpack table of contents at ", Hex{body_.size()}); },
         [&] { read_table(); });
}

void Kpack::read_table() {
  table_ = msgpack::Value(file_.subspan(body_.size()));
  const std::string_view scheme = table_["compression_scheme"].text();
  if (scheme == "zstd-per-kernel") {
    read_frames();
  } else if (scheme == "none" || scheme.empty()) {
    read_plain_blobs();
  } else {
    fail("unknown compression scheme ", printable(scheme));
  }
  const msgpack::Value binaries = required(table_, "toc", msgpack::Kind::kMap);
  for_each_pair(binaries, [&](std::string_view binary, const msgpack::Value& archs) {
    for_each_pair(archs, [&](auto arch, const auto& record) { read_entry(binary, arch, record); });
  });
  std::ranges::stable_sort(entries_, {}, &KpackEntry::ordinal);
}

void Kpack::read_plain_blobs() {
  for (const msgpack::Value& blob : required(table_, "blobs", msgpack::Kind::kArray).items()) {
    blobs_.push_back(
        {slice(body_, required_number(blob, "offset"), required_number(blob, "size"), "blob"),
         blob});
  }
}

void Kpack::read_frames() {
  compression_ = Compression::kZstd;
  const Bytes frames = slice(body_, required_number(table_, "zstd_offset"),
                             required_number(table_, "zstd_size"), "compressed data");
  const auto count = read_at<FrameNumber>(frames, 0, "count of frames");
  for (std::uint64_t at = sizeof count; blobs_.size() < count;) {
    const auto size = read_at<FrameNumber>(frames, at, "frame's size");
    blobs_.push_back({slice(frames, at + sizeof size, size, "frame"), {}});
    at += sizeof size + size;
  }
}

void Kpack::read_entry(std::string_view binary, std::string_view arch,
                       const msgpack::Value& record) {
  const std::uint64_t ordinal = required_number(record, "ordinal");
  if (ordinal >= blobs_.size()) fail("its ordinal is ", ordinal, ", of ", blobs_.size());
  const Bytes payload = blobs_[ordinal].bytes;
  const std::uint64_t size = compression_ == Compression::kNone
                                 ? payload.size()
                                 : required_number(record, "original_size");
  check_unpacked_size(compression_, payload.size(), size);
  const std::string_view type = record["type"].text();
  const ImageKind kind = is_bitcode(payload)               ? ImageKind::kLto
                         : type == "hsaco" || type.empty() ? ImageKind::kAmdgpu
                                                           : ImageKind::kOther;
  const Image image{.kind = kind,
                    .arch = read_arch(arch),
                    .size = size,
                    .stored_size = payload.size(),
                    .compression = compression_};
  entries_.push_back({binary, image, payload, ordinal, record["original_size"]});
}

Rope Kpack::rebuild(const std::map<const std::uint8_t*, Bytes>& images) const {
  Splices splices(file_);
  const auto set = [&](const msgpack::Value& old, std::uint64_t number) {
    if (old.kind() == msgpack::Kind::kUnsigned && old.number() != number)
      splices.replace(offset_in(file_, old.bytes()), old.bytes().size(),
                      Rope(msgpack::number(number)));
  };

  std::uint64_t end = sizeof(KpackHeader);
  for (const KpackEntry& entry : entries_) {
    const std::uint64_t offset = offset_in(file_, entry.payload);
    if (offset < end) {
      fail(printable(entry.binary), " for ", entry.image.arch,
           " shares its bytes or is out of order, so the archive is not rewritten");
    }
    end = offset + entry.payload.size();
    const auto image = images.find(entry.payload.data());
    if (image == images.end() || entry.payload.empty()) continue;
    Buffer packed = pack(compression_, image->second, Effort::kQuick);
    if (compression_ == Compression::kZstd) {
      if (!std::in_range<FrameNumber>(packed.size()))
        fail(packed.size(), " bytes are too many for a frame of a kpack archive");
      splices.overwrite(offset - sizeof(FrameNumber), static_cast<FrameNumber>(packed.size()));
    }
    set(entry.size, image->second.size());
    splices.replace(offset, entry.payload.size(), Rope(std::move(packed)));
  }

  const auto moved = splices.mover();
  const auto follow = [&](const msgpack::Value& offset, const msgpack::Value& size) {
    set(offset, moved(offset.number()));
    set(size, moved(offset.number() + size.number()) - moved(offset.number()));
  };
  if (compression_ == Compression::kZstd) follow(table_["zstd_offset"], table_["zstd_size"]);
  for (const Blob& blob : blobs_) follow(blob.record["offset"], blob.record["size"]);
  splices.overwrite(offsetof(KpackHeader, table_offset), moved(body_.size()));
  return splices.apply();
}

bool has_kpack_magic(Bytes bytes) { return as_text(bytes).starts_with(kKpackMagic); }

std::string describe_kpack_reference(Bytes section) {
  const msgpack::Value reference(section);
  std::vector<std::string> paths;
  for (const auto& path : required(reference, "kpack_search_paths", msgpack::Kind::kArray).items())
    paths.push_back(printable(path.text()));
  return concat("its code objects have been split out, as ",
                printable(required(reference, "kernel_name", msgpack::Kind::kString).text()),
                ", into ", join(paths, " or "), "; name that archive instead");
}

}  // namespace unkern::container
