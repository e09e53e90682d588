#include "object/container/repack.h"

#include "object/container/archive.h"
#include "object/container/bare_image.h"
#include "object/container/host.h"
#include "object/container/kpack.h"
#include "object/container/offload_binary.h"
#include "object/elf/file.h"

namespace unkern::container {
namespace {

constexpr std::uint64_t kFatbinAlignment = 8;
// Packing this much as hard as can be takes about as long as moving a section does.
constexpr std::uint64_t kWorthPackingHard = 128 << 10;

struct Change {
  const Image& image;
  const Storage& storage;
  const NewImage& replacement;
};

/// What is rewritten as one: a fatbin, a bundle, or an image that is in neither.
Bytes holder_of(const Storage& storage) {
  return storage.fatbin.empty() ? storage.payload : storage.fatbin;
}

std::string advice_to_extract(const Image& image) {
  return concat("; get it with `unkern extract FILE --image ", image.index,
                " -o DIR`, patch that file, and link or load it in this one's place");
}

// Calls `take` with each run of changes that lie in the same `part` of the file.
template <typename Part, typename Taker>
void for_each_group(std::span<const Change> changes, Part part, Taker take) {
  while (!changes.empty()) {
    const Bytes bytes = std::invoke(part, changes.front().storage);
    const auto end = std::ranges::find_if(changes, [&](const Change& c) {
      return std::invoke(part, c.storage).data() != bytes.data();
    });
    take(bytes, std::span(changes.begin(), end));
    changes = {end, changes.end()};
  }
}

Rope rebuild_bundle(std::span<const Change> changes, Effort effort) {
  std::map<const BundleEntry*, Bytes> contents;
  for (const Change& change : changes)
    contents[change.storage.bundle_entry] = change.replacement.bytes;
  return changes.front().storage.bundle->rebuild(contents, effort);
}

Buffer payload_of(const Change& change, Effort effort) {
  const Compression compression = change.image.compression;
  const NewImage& image = change.replacement;
  if (!image.unpacked_size) return pack(compression, image.bytes, effort);
  if (effort == Effort::kQuick) return image.bytes;
  return pack(compression, unpack(compression, image.bytes, image.size()).bytes, effort);
}

/// With a `least_size`, the last changed entry of a fatbin is padded to make it so large.
Rope rebuild_fatbin(Bytes fatbin, std::span<const Change> changes, Effort effort,
                    std::uint64_t least_size = 0) {
  if (changes.front().storage.bundle != nullptr) return rebuild_bundle(changes, effort);
  Splices splices(fatbin);
  std::uint64_t size = fatbin.size();
  for (const Change& change : changes) {
    EntryHeader header = change.storage.entry.value().header;
    Buffer payload = payload_of(change, effort);
    if (change.image.compression != Compression::kNone) {
      if (header.compressed_size != 0) header.compressed_size = payload.size();
      header.unpacked_size = change.replacement.size();
    }
    if (!change.replacement.has_companions)
      header.flags &= ~std::uint64_t{EntryHeader::kCompanions};
    size -= header.payload_size;
    const std::uint64_t least =
        &change == &changes.back() ? least_size - std::min(size, least_size) : 0;
    payload.resize(std::max(align_up(payload.size(), header.payload_alignment()), least));
    size += payload.size();

    const std::uint64_t start = offset_in(fatbin, change.storage.payload);
    const std::uint64_t old_size = std::exchange(header.payload_size, payload.size());
    splices.overwrite_bytes(start - header.header_size,
                            bytes_of(header).first(header.stored_size()));
    splices.replace(start, old_size, Rope(std::move(payload)));
  }
  splices.overwrite(offsetof(FatbinHeader, entries_size), size - sizeof(FatbinHeader));
  return splices.apply();
}

// Nothing is known of what lies behind it, so it must fill its place exactly.
Rope refill_fatbin(Bytes fatbin, std::span<const Change> changes, const Host::Room& room) {
  Rope result = rebuild_fatbin(fatbin, changes, Effort::kQuick, fatbin.size());
  if (result.size() > room.size)
    result = rebuild_fatbin(fatbin, changes, Effort::kUtmost, fatbin.size());
  if (result.size() > room.size) {
    fail("image ", changes.front().image.index, ": its fatbin would grow by ",
         result.size() - room.size, " bytes, and cannot be moved: ", room.obstacle,
         advice_to_extract(changes.front().image));
  }
  result.pad_to(room.size);
  return result;
}

// The program knows where it starts and ends, in ways that cannot all be found.
Rope refill_image(const Change& change) {
  const std::uint64_t room = change.storage.payload.size();
  Bytes image = change.replacement.bytes;
  if (const auto elf = measure_bare_image(image);
      elf && elf->size <= room && room < image.size() && all_zero(image.subspan(room)))
    image = image.first(room);
  if (image.size() > room) {
    fail("image ", change.image.index, ": it would grow by ", image.size() - room,
         " bytes, and cannot be moved: it lies among other data", advice_to_extract(change.image));
  }
  Rope result(to_buffer(image));
  result.pad_to(room);
  return result;
}

void refit_fatbin(Host& host, Bytes object, Bytes fatbin, std::span<const Change> changes) {
  const std::uint64_t offset = offset_in(object, fatbin);
  const Host::Room room = host.room_for(offset, fatbin.size());
  if (!room.obstacle.empty())
    return host.replace(offset, room.size, refill_fatbin(fatbin, changes, room));
  Rope result = rebuild_fatbin(fatbin, changes, Effort::kQuick);
  const auto is_small = [](const Change& change) {
    const Bundle* bundle = change.storage.bundle;
    return std::max(change.replacement.size(), bundle != nullptr ? bundle->plain_size() : 0) <=
           kWorthPackingHard;
  };
  if (result.size() > room.size && std::ranges::all_of(changes, is_small)) {
    result = rebuild_fatbin(fatbin, changes, Effort::kUtmost);
  }
  if (const std::string pin = result.size() > room.size ? host.find_pin(offset) : ""; !pin.empty())
    return host.replace(offset, room.size, refill_fatbin(fatbin, changes, {room.size, pin}));
  // Those behind it stay aligned. But clang-offload-bundler takes all that is left of a section for
  // compressed data, so nothing may follow the last.
  const Change& first = changes.front();
  const bool is_bundle = first.storage.bundle != nullptr;
  if (!is_bundle || first.image.compression == Compression::kNone ||
      !host.ends_section(offset, room.size))
    result.fill(room.size, is_bundle ? kBundleAlignment : kFatbinAlignment);
  host.replace(offset, room.size, std::move(result));
}

// In a file of bundles, each has the zeros behind it for its own, and the next stays aligned.
Rope repack_bundles(Bytes object, std::span<const Change> changes) {
  Splices splices(object);
  for_each_group(changes, &Storage::fatbin, [&](Bytes bundle, std::span<const Change> group) {
    const std::uint64_t offset = offset_in(object, bundle);
    const std::size_t next = as_text(object).find_first_not_of('\0', offset + bundle.size());
    const std::uint64_t room = std::min(next, object.size()) - offset;
    Rope result = rebuild_bundle(group, Effort::kQuick);
    if (next != std::string_view::npos) result.fill(room, kBundleAlignment);
    splices.replace(offset, room, std::move(result));
  });
  return splices.apply();
}

std::unique_ptr<Host> open_host(Bytes file) {
  if (elf::peek_machine(file)) return open_elf_host(file);
  return coff::File(file).linked() ? open_pe_host(file) : open_coff_host(file);
}

Rope repack_object(Bytes object, std::span<const Change> changes, Notes& notes) {
  const Storage& first = changes.front().storage;
  if (first.fatbin.empty() && first.payload.size() == object.size())
    return Rope(changes.front().replacement.bytes);
  const auto is_bundled = [](const Change& change) { return change.storage.bundle != nullptr; };
  if (has_bundle_magic(object) && std::ranges::all_of(changes, is_bundled))
    return repack_bundles(object, changes);
  if (is_host(object) && !kind_of_elf(object)) {
    const std::unique_ptr<Host> host = open_host(object);
    for_each_group(changes, holder_of, [&](Bytes holder, std::span<const Change> group) {
      if (!group.front().storage.fatbin.empty()) return refit_fatbin(*host, object, holder, group);
      host->replace(offset_in(object, holder), holder.size(), refill_image(group.front()));
    });
    return host->finish(notes);
  }
  Splices splices(object);
  for_each_group(changes, holder_of, [&](Bytes holder, std::span<const Change> group) {
    splices.replace(offset_in(object, holder), holder.size(),
                    group.front().storage.fatbin.empty() ? refill_image(group.front())
                    : has_fatbin_magic(object) && has_fatbin_magic(holder)
                        ? rebuild_fatbin(holder, group, Effort::kQuick)
                        : refill_fatbin(holder, group, {holder.size(), "no wrapper points to it"}));
  });
  return splices.apply();
}

// Each entry is patched as a file of its own would be.
Rope repack_offload_binaries(Bytes object, std::span<const Change> changes, Notes& notes) {
  Splices splices(object);
  for (std::size_t at = 0;
       (at = as_text(object).find_first_not_of('\0', at)) != std::string_view::npos;) {
    const OffloadBinary binary(object, at);
    std::map<const OffloadEntry*, Rope> images;
    for (const OffloadEntry& entry : binary.entries()) {
      const auto end = std::ranges::find_if_not(changes, [&](const Change& change) {
        const Bytes holder = holder_of(change.storage);
        return fits(entry.image, offset_in(entry.image, holder), holder.size());
      });
      if (end == changes.begin()) continue;
      images[&entry] = repack_object(entry.image, {changes.begin(), end}, notes);
      changes = {end, changes.end()};
    }
    if (!images.empty()) splices.replace(at, binary.stored().size(), binary.rebuild(images));
    at += binary.stored().size();
  }
  if (!changes.empty()) {
    fail("image ", changes.front().image.index, ": it is in no entry of its offload binary",
         advice_to_extract(changes.front().image));
  }
  return splices.apply();
}

/// `object` is the file, or a member of an archive.
Rope repack_member(Bytes object, std::span<const Change> changes, Notes& notes) {
  if (has_offload_magic(object)) return repack_offload_binaries(object, changes, notes);
  if (!has_kpack_magic(object)) return repack_object(object, changes, notes);
  std::map<const std::uint8_t*, Bytes> images;
  for (const Change& change : changes)
    images[change.storage.payload.data()] = change.replacement.bytes;
  return Kpack(object).rebuild(images);
}

/// In file order, which the images' numbers need not follow.
std::vector<Change> list_changes(const Contents& contents,
                                 const std::map<std::size_t, NewImage>& images) {
  std::multimap<const std::uint8_t*, Change> by_place;
  for (const auto& [index, image] : images) {
    const Storage& storage = contents.storage[index];
    by_place.emplace(holder_of(storage).data(), Change{contents.images[index], storage, image});
  }
  std::vector<Change> changes;
  Bytes last;
  for (const auto& [start, change] : by_place) {
    if (!changes.empty() && start != last.data() && start < last.data() + last.size()) {
      fail("image ", change.image.index, " lies within image ", changes.back().image.index,
           "; patch one at a time");
    }
    last = holder_of(change.storage);
    changes.push_back(change);
  }
  return changes;
}

}  // namespace

Rope repack(Bytes file, const Contents& contents, const std::map<std::size_t, NewImage>& images,
            Notes* notes) {
  Notes unwanted;
  if (notes == nullptr) notes = &unwanted;
  const std::vector<Change> changes = list_changes(contents, images);
  if (changes.empty()) return Rope(file);
  if (!is_archive(file)) return repack_member(file, changes, *notes);

  std::vector<std::pair<Bytes, Rope>> members;
  for_each_group(changes, &Storage::object, [&](Bytes object, auto group) {
    members.emplace_back(object, repack_member(object, group, *notes));
  });
  return replace_members(file, members);
}

NewImage packed_ahead(NewImage replacement, const Image& image, const Storage& storage) {
  if (!storage.entry || storage.fatbin.empty() || image.compression == Compression::kNone)
    return replacement;
  Buffer packed = pack(image.compression, replacement.bytes, Effort::kQuick);
  packed.shrink_to_fit();
  return {std::move(packed), replacement.has_companions, replacement.bytes.size()};
}

}  // namespace unkern::container
