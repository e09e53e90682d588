// Images are found and numbered in two rounds. The first reads the places that CUDA and HIP have
// for them, and searches the other data for fatbins. That search passes over each byte once, and
// marks the other magic numbers. The second round reads what is at the marks: bare images, bundles
// and offload binaries that were linked in as data. So those renumber no image of the first round.
#include "object/container/contents.h"

#include "object/container/archive.h"
#include "object/container/bare_image.h"
#include "object/container/kpack.h"
#include "object/container/legacy.h"
#include "object/container/magic.h"
#include "object/container/offload_binary.h"

namespace unkern::container {
namespace {

/// Works in offsets from the start of the file, so that every message gives a place in it.
class Finder {
 public:
  explicit Finder(Bytes file) : file_(file) {}

  Contents run() && {
    if (is_archive(file_)) {
      read_archive();
    } else if (is_thin_archive(file_)) {
      note("a thin archive holds only the paths of its members; name those files instead");
    } else if (const std::string_view language = bare_intermediate_code(file_); !language.empty()) {
      note(concat("it holds only IL (", language, "), and no GPU code"));
    } else {
      read_object(file_);
    }
    for (; !postponed_.empty(); postponed_.pop_front()) read_postponed(postponed_.front());
    place_ = {};
    if (const auto old = contents_.images.empty() ? find_predecessor(file_) : std::nullopt)
      note(concat("at ", Hex{*old}, ": a __cudaFatCudaBinary, from before CUDA 4, is not read"));
    return std::move(contents_);
  }

 private:
  /// Where the images being found are.
  struct Place {
    Bytes object;
    std::string_view member;
    std::size_t members_begun = 0;
    std::string_view section;
    bool superseded = false;
  };

  /// Data for the second round.
  struct Postponed {
    enum class Task { kMarks, kOffloadBinaries, kBehindImage };

    Task task = Task::kMarks;
    Place place;
    Bytes data;
    std::size_t first_image = 0;  // of those that the first round found in it
    std::size_t end_image = 0;
    std::vector<std::size_t> marks;
  };
  using Task = Postponed::Task;

  std::size_t start_of(Bytes part) const { return offset_in(file_, part); }
  Bytes up_to_end_of(Bytes part) const { return file_.first(start_of(part) + part.size()); }

  void note(std::string_view problem) {
    std::string& message = contents_.damage.emplace_back();
    if (!place_.member.empty()) put(message, "member ", printable(place_.member), ": ");
    if (!place_.section.empty()) put(message, printable(place_.section), ": ");
    message += problem;
  }

  /// Runs `action`; if it finds damage, notes that and returns false.
  template <typename Action>
  bool attempt(const Action& action) {
    try {
      action();
      return true;
    } catch (const Error& error) {
      note(error.what());
      return false;
    }
  }

  Storage& add(Image image, Bytes payload, Bytes fatbin = {}) {
    image.index = contents_.images.size();
    image.offset = start_of(payload);
    if (!place_.member.empty()) image.member = place_.member;
    image.section = place_.section;
    contents_.images.push_back(std::move(image));
    return contents_.storage.emplace_back(Storage{.payload = payload,
                                                  .members_begun = place_.members_begun,
                                                  .superseded = place_.superseded,
                                                  .object = place_.object,
                                                  .fatbin = fatbin});
  }

  Storage& add_plain(ImageKind kind, Bytes bytes, const std::string& arch = "") {
    return add({.kind = kind, .arch = arch, .size = bytes.size(), .stored_size = bytes.size()},
               bytes);
  }

  void add_damaged(Bytes bytes, std::size_t offset, std::string_view cause, Bytes fatbin = {}) {
    note(concat("image ", contents_.images.size(), " at ", Hex{offset}, ": ", cause));
    add({.kind = ImageKind::kDamaged}, bytes.subspan(offset, 0), fatbin);
  }

  void read_archive() {
    ArchiveReader reader(file_);
    const bool sound = attempt([&] {
      while (const auto member = reader.next()) {
        place_.member = contents_.members.emplace_back(member->name);
        place_.members_begun = contents_.members.size();
        read_object(member->data);
        place_.member = {};
      }
    });
    if (!sound) search_unstructured(reader.rest());
  }

  void read_object(Bytes object) {
    place_.object = object;
    if (const auto kind = kind_of_elf(object)) {
      Postponed rest = begin(object);
      add_plain(*kind, object);
      postpone(std::move(rest), Task::kBehindImage);
    } else if (const LegacyFormat* legacy = legacy_format_of(object)) {
      add_plain(legacy->kind, object);
    } else if (has_bundle_magic(object)) {
      read_bundles(object);
    } else if (is_host(object)) {
      read_host_file(object);
    } else if (has_fatbin_magic(object)) {
      const Bytes bytes = up_to_end_of(object);
      postpone(search(bytes.subspan(read_fatbin(bytes, start_of(object)))));
    } else if (!has_kpack_magic(object) || !attempt([&] { read_kpack(object); })) {
      search_unstructured(object);
    }
  }

  void read_kpack(Bytes object) {
    const Kpack archive(object);
    for (KpackEntry entry : archive.entries()) {
      entry.image.member = entry.binary;
      add(entry.image, entry.payload).is_labelled = true;
    }
  }

  void read_host_file(Bytes object) {
    std::vector<HostSection> sections;
    std::size_t data_count = 0;
    const bool sound = attempt([&] {
      sections = data_sections(object);
      data_count = sections.size();
      std::ranges::copy(excluded_offloading_sections(object), std::back_inserter(sections));
    });
    // An ELF section table comes last, so it is the first thing that a truncated file loses.
    if (!sound || data_count == 0) return search_unstructured(object);

    trim_overlaps(sections);
    const bool has_linked_code = std::ranges::any_of(sections, [](const HostSection& section) {
      return role_of(section.name) == Role::kLinkedCode;
    });
    // What the splitter leaves of the bundles is partly zeros, and is never loaded.
    const bool is_split = std::ranges::any_of(sections, is_kpack_reference, &HostSection::name);
    for (const auto& [name, data] : std::span(sections).first(data_count)) {
      place_.section = name;
      place_.superseded = has_linked_code && role_of(name) == Role::kRelocatableCode;
      if (role_of(name) == Role::kBundles) {
        if (!is_split) read_bundles(data);
      } else if (is_fatbin_section(name)) {
        read_fatbin_section(data);
      } else if (is_kpack_reference(name)) {
        attempt([&, &data = data] { contents_.elsewhere = describe_kpack_reference(data); });
      } else {
        // For SYCL, the section holds images with nothing around them.
        postpone(search(data), is_offloading_section(name) ? task_for(data) : Task::kMarks);
      }
    }
    place_.superseded = false;
    for (const auto& [name, data] : std::span(sections).subspan(data_count)) {
      place_.section = name;
      postpone(begin(data), Task::kOffloadBinaries);
    }
    place_.section = {};
  }

  void trim_overlaps(std::span<HostSection> sections) {
    // They are read in the order of the section table, in which a patched section keeps its place.
    std::vector<Bytes*> by_offset;
    by_offset.reserve(sections.size());
    for (HostSection& section : sections) by_offset.push_back(&section.data);
    std::ranges::stable_sort(by_offset, {}, [](const Bytes* data) { return data->data(); });
    std::size_t covered = 0;
    for (Bytes* data : by_offset) {
      const std::size_t start = start_of(*data);
      if (start < covered) note(concat("at ", Hex{start}, ": sections overlap"));
      *data = data->subspan(std::min(std::max(covered, start) - start, data->size()));
      covered = std::max(covered, start_of(*data) + data->size());
    }
  }

  /// Calls `read` at all in `data` but zeros and bare images. It returns where to go on.
  template <typename Reader>
  void read_back_to_back(Bytes data, const Reader& read) {
    const Bytes bytes = up_to_end_of(data);
    std::size_t offset = start_of(data);
    while ((offset = as_text(bytes).find_first_not_of('\0', offset)) != std::string_view::npos) {
      if (const auto image = measure_bare_image(bytes.subspan(offset))) {
        Postponed rest = begin(data);
        rest.marks = {offset};
        postpone(std::move(rest));
        offset += image->size;
      } else {
        offset = read(bytes, offset);
      }
    }
  }

  /// Here, a search is not needed: what is no fatbin is damage.
  void read_fatbin_section(Bytes section) {
    read_back_to_back(section, [&](Bytes bytes, std::size_t at) { return read_fatbin(bytes, at); });
  }

  void read_bundles(Bytes data) {
    read_back_to_back(data, [&](Bytes bytes, std::size_t at) { return read_bundle(bytes, at); });
  }

  /// Reads the fatbins, and marks the other magic numbers between them.
  Postponed search(Bytes data) {
    Postponed rest = begin(data);
    const Bytes bytes = up_to_end_of(data);
    std::size_t offset = start_of(data);
    while ((offset = find_magic(bytes, offset)) < bytes.size()) {
      if (is_credible_fatbin(bytes.subspan(offset))) {
        offset = read_fatbin(bytes, offset);
      } else {
        rest.marks.push_back(offset++);
      }
    }
    return rest;
  }

  // Where there are no fatbins, this may be a HIP program that has lost its section table. So the
  // bundles belong to the first round.
  void search_unstructured(Bytes data) {
    Postponed rest = search(data);
    if (contents_.images.size() == rest.first_image) {
      const Bytes bytes = up_to_end_of(data);
      std::size_t end = 0;
      for (const std::size_t mark : std::exchange(rest.marks, {})) {
        if (mark < end) continue;
        if (is_credible_bundle(bytes.subspan(mark))) {
          end = read_bundle(bytes, mark);
        } else {
          rest.marks.push_back(mark);
        }
      }
    }
    postpone(std::move(rest), task_for(data));
  }

  Postponed begin(Bytes data) const {
    return {.place = place_, .data = data, .first_image = contents_.images.size()};
  }

  static Task task_for(Bytes data) {
    return has_offload_magic(data) ? Task::kOffloadBinaries : Task::kMarks;
  }

  void postpone(Postponed rest, Task task = Task::kMarks) {
    rest.task = task;
    rest.end_image = contents_.images.size();
    if (task != Task::kMarks || !rest.marks.empty()) postponed_.push_back(std::move(rest));
  }

  void read_postponed(const Postponed& rest) {
    place_ = rest.place;
    switch (rest.task) {
      case Task::kMarks:
        return read_marks(rest);
      case Task::kOffloadBinaries:
        return read_back_to_back(rest.data, [&](Bytes bytes, std::size_t at) {
          return read_offload_binary(bytes, at, rest);
        });
      case Task::kBehindImage:
        return read_behind(rest.first_image);
    }
  }

  void read_marks(const Postponed& rest) {
    const Bytes bytes = up_to_end_of(rest.data);
    std::size_t end = 0;
    for (const std::size_t mark : rest.marks) {
      if (mark < end) continue;
      const Bytes start = bytes.subspan(mark);
      if (const auto image = measure_bare_image(start)) {
        end = mark + image->size;
        if (image->damage.empty()) {
          add_plain(image->kind, start.first(image->size));
        } else {
          add_damaged(bytes, mark, image->damage);
        }
      } else if (is_credible_bundle(start)) {
        end = read_bundle(bytes, mark);
      } else if (is_credible_offload_binary(start)) {
        end = read_offload_binary(bytes, mark, rest);
      }
    }
  }

  /// A file that starts with an image is that image, unless others follow it.
  void read_behind(std::size_t image) {
    const auto first = measure_bare_image(place_.object);
    if (!first || !first->damage.empty()) return;  // Opening the image reports that.
    Postponed rest = search(place_.object.subspan(first->size));
    rest.end_image = contents_.images.size();
    read_marks(rest);
    if (contents_.images.size() == rest.first_image) return;
    contents_.storage[image].payload = place_.object.first(first->size);
    contents_.images[image].size = contents_.images[image].stored_size = first->size;
  }

  /// Returns where to go on.
  std::size_t read_offload_binary(Bytes bytes, std::size_t start, const Postponed& rest) {
    std::optional<OffloadBinary> binary;
    if (!attempt([&] { binary.emplace(bytes, start); }) || !binary)
      return find_magic(bytes, start + 1, is_credible_offload_binary);
    for (const OffloadEntry& entry : binary->entries()) {
      if (is_numbered(entry.image, rest)) continue;
      if (has_fatbin_magic(entry.image)) {
        read_fatbin_section(entry.image);
      } else if (has_bundle_magic(entry.image)) {
        read_bundles(entry.image);
      } else {
        add_plain(entry.kind, entry.image, entry.arch).is_labelled = !entry.arch.empty();
      }
    }
    return start + binary->stored().size();
  }

  /// Whether the first round has read a fatbin or a bundle that starts where `bytes` do.
  bool is_numbered(Bytes bytes, const Postponed& rest) const {
    const auto found = std::span(contents_.storage).first(rest.end_image).subspan(rest.first_image);
    return std::ranges::binary_search(found, bytes.data(), {},
                                      [](const Storage& storage) { return storage.fatbin.data(); });
  }

  /// Returns where to go on. An empty entry, as the host's is, is no image.
  std::size_t read_bundle(Bytes bytes, std::size_t start) {
    if (!attempt([&] { contents_.bundles.emplace_back(bytes, start); }))
      return find_magic(bytes, start + 1, is_credible_bundle);
    const Bundle& bundle = contents_.bundles.back();
    for (const BundleEntry& entry : bundle.entries()) {
      if (entry.size == 0) continue;
      Storage& storage = add(bundle.describe(entry), bundle.payload(entry), bundle.stored());
      storage.bundle = &bundle;
      storage.bundle_entry = &entry;
    }
    return start + bundle.stored().size();
  }

  /// Returns where to go on.
  std::size_t read_fatbin(Bytes bytes, std::size_t start) {
    FatbinHeader header{};
    if (!attempt([&] { header = read_fatbin_header(bytes, start); })) {
      return find_fatbin(bytes, start + 1);
    }
    std::size_t offset = start + sizeof header;
    std::size_t end = offset + header.entries_size;
    if (!fits(bytes, offset, header.entries_size)) {
      note(concat("fatbin at ", Hex{start}, ": ", header.entries_size,
                  " bytes run past the end at ", Hex{bytes.size()}));
      end = find_fatbin(bytes, offset);
    }
    while (offset < end) offset = read_image(bytes.subspan(start, end - start), offset);
    return end;
  }

  /// Returns where the next entry starts.
  std::size_t read_image(Bytes fatbin, std::size_t offset) {
    const Bytes bytes = up_to_end_of(fatbin);
    try {
      const FatbinEntry entry = read_entry(bytes, offset);
      add(describe(entry), entry.payload, fatbin).entry = entry;
      return offset + entry.size();
    } catch (const Error& error) {
      add_damaged(bytes, offset, error.what(), fatbin);
      return find_entry(bytes, offset + sizeof(EntryHeader));
    }
  }

  Bytes file_;
  Contents contents_;
  Place place_;
  std::deque<Postponed> postponed_;
};

}  // namespace

Contents find_contents(Bytes file) { return Finder(file).run(); }

}  // namespace unkern::container
