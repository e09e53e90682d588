#include "container/repack.h"

#include <algorithm>

#include "base/fail.h"
#include "container/archive.h"
#include "container/host.h"
#include "container/pack.h"
#include "elf/file.h"

namespace unkern::container {
namespace {

using base::Rope;

constexpr std::uint64_t kPayloadAlignment = 8;
// Packing this much as hard as can be takes about as long as moving a section does.
constexpr std::uint64_t kWorthPackingHard = 128 << 10;

struct Change {
  const Image& image;
  const Storage& storage;
  const NewImage& replacement;
};

std::uint64_t offset_in(Bytes whole, Bytes part) { return part.data() - whole.data(); }

// Calls `take` with each run of changes that lie in the same `part` of the file.
template <typename Taker>
void for_each_group(std::span<const Change> changes, Bytes Storage::*part, Taker take) {
  while (!changes.empty()) {
    const Bytes bytes = changes.front().storage.*part;
    const auto end = std::ranges::find_if(
        changes, [&](const Change& c) { return (c.storage.*part).data() != bytes.data(); });
    take(bytes, std::span(changes.begin(), end));
    changes = {end, changes.end()};
  }
}

/// With a `least_size`, the last changed entry is padded to make the fatbin so large.
Rope rebuild_fatbin(Bytes fatbin, std::span<const Change> changes, Effort effort,
                    std::uint64_t least_size = 0) {
  base::Splices splices(fatbin);
  std::uint64_t size = fatbin.size();
  for (const Change& change : changes) {
    EntryHeader header = change.storage.entry.value().header;
    Buffer payload = pack(change.image.compression, change.replacement.bytes, effort);
    if (change.image.compression != Compression::kNone) {
      header.compressed_size = payload.size();
      header.unpacked_size = change.replacement.bytes.size();
    }
    if (!change.replacement.has_companions)
      header.flags &= ~std::uint64_t{EntryHeader::kCompanions};
    size -= header.payload_size;
    const std::uint64_t least =
        &change == &changes.back() ? least_size - std::min(size, least_size) : 0;
    payload.resize(std::max(base::align_up(payload.size(), kPayloadAlignment), least));
    size += payload.size();

    const std::uint64_t start = offset_in(fatbin, change.storage.payload);
    const std::uint64_t old_size = std::exchange(header.payload_size, payload.size());
    splices.overwrite(start - header.header_size, header);
    splices.replace(start, old_size, Rope(std::move(payload)));
  }
  splices.overwrite(offsetof(FatbinHeader, entries_size), size - sizeof(FatbinHeader));
  return splices.apply();
}

// Nothing is known of what points to it or lies behind it, so it must keep its size exactly.
Rope refill_fatbin(Bytes fatbin, std::span<const Change> changes) {
  Rope result = rebuild_fatbin(fatbin, changes, Effort::kQuick, fatbin.size());
  if (result.size() > fatbin.size())
    result = rebuild_fatbin(fatbin, changes, Effort::kUtmost, fatbin.size());
  if (result.size() > fatbin.size()) {
    base::fail("image ", changes.front().image.index, ": its fatbin would grow by ",
               result.size() - fatbin.size(),
               " bytes, and no wrapper points to it, so it cannot be moved");
  }
  return result;
}

void refit_fatbin(Host& host, Bytes object, Bytes fatbin, std::span<const Change> changes) {
  const std::uint64_t offset = offset_in(object, fatbin);
  const std::optional<std::uint64_t> room = host.room_to_grow(offset, fatbin.size());
  if (!room) return host.replace(offset, fatbin.size(), refill_fatbin(fatbin, changes));
  Rope result = rebuild_fatbin(fatbin, changes, Effort::kQuick);
  const auto is_small = [](const Change& change) {
    return change.replacement.bytes.size() <= kWorthPackingHard;
  };
  if (result.size() > *room && std::ranges::all_of(changes, is_small)) {
    result = rebuild_fatbin(fatbin, changes, Effort::kUtmost);
  }
  if (result.size() < *room) result.pad_to(*room);
  host.replace(offset, *room, std::move(result));
}

Rope repack_object(Bytes object, std::span<const Change> changes) {
  if (!changes.front().storage.entry) return Rope(changes.front().replacement.bytes);
  if (elf::peek_machine(object)) {
    Host host(object);
    for_each_group(changes, &Storage::fatbin,
                   [&](Bytes fatbin, auto group) { refit_fatbin(host, object, fatbin, group); });
    return std::move(host).finish();
  }
  base::Splices splices(object);
  for_each_group(changes, &Storage::fatbin, [&](Bytes fatbin, std::span<const Change> group) {
    splices.replace(offset_in(object, fatbin), fatbin.size(),
                    has_fatbin_magic(object) ? rebuild_fatbin(fatbin, group, Effort::kQuick)
                                             : refill_fatbin(fatbin, group));
  });
  return splices.apply();
}

}  // namespace

Rope repack(Bytes file, const Contents& contents, const std::map<std::size_t, NewImage>& images) {
  std::vector<Change> changes;
  changes.reserve(images.size());
  for (const auto& [index, image] : images)
    changes.push_back({contents.images[index], contents.storage[index], image});
  if (changes.empty()) return Rope(file);
  if (!is_archive(file)) return repack_object(file, changes);

  std::vector<std::pair<Bytes, Rope>> members;
  for_each_group(changes, &Storage::object, [&](Bytes object, auto group) {
    members.emplace_back(object, repack_object(object, group));
  });
  return replace_members(file, members);
}

}  // namespace unkern::container
