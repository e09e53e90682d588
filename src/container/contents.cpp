#include "container/contents.h"

#include <algorithm>

#include "base/fail.h"
#include "container/archive.h"
#include "container/host_sections.h"
#include "container/older.h"
#include "elf/file.h"

namespace unkern::container {
namespace {

using base::concat;
using base::Hex;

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
    if (const auto old = contents_.images.empty() ? find_predecessor(file_) : std::nullopt)
      note(concat("at ", Hex{*old}, ": a __cudaFatCudaBinary, from before CUDA 4, is not read"));
    return std::move(contents_);
  }

 private:
  std::size_t start_of(Bytes part) const { return part.data() - file_.data(); }
  Bytes up_to_end_of(Bytes part) const { return file_.first(start_of(part) + part.size()); }

  void note(std::string_view problem) {
    std::string& message = contents_.damage.emplace_back();
    if (!member_.empty()) base::put(message, "member ", base::printable(member_), ": ");
    if (!section_.empty()) base::put(message, base::printable(section_), ": ");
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

  void add(Image image, Bytes payload, const std::optional<FatbinEntry>& entry = {}) {
    image.index = contents_.images.size();
    image.offset = start_of(payload);
    image.member = member_;
    image.section = section_;
    contents_.images.push_back(std::move(image));
    contents_.storage.push_back(
        {payload, entry, contents_.members.size(), superseded_, object_, fatbin_});
  }

  void read_archive() {
    ArchiveReader reader(file_);
    const bool sound = attempt([&] {
      while (const auto member = reader.next()) {
        member_ = contents_.members.emplace_back(member->name);
        read_object(member->data);
        member_ = {};
      }
    });
    if (!sound) search_unstructured(reader.rest());
  }

  void read_object(Bytes object) {
    object_ = object;
    if (const auto machine = elf::peek_machine(object).value_or(EM_NONE);
        machine == EM_CUDA || machine == EM_AMDGPU) {
      const ImageKind kind = machine == EM_CUDA ? ImageKind::kCubin : ImageKind::kAmdgpu;
      add({.kind = kind, .size = object.size(), .stored_size = object.size()}, object);
    } else if (const OlderFormat* older = older_format_of(object)) {
      add({.kind = older->kind, .size = object.size(), .stored_size = object.size()}, object);
    } else if (has_bundle_magic(object)) {
      read_bundles(object);
    } else if (is_host(object)) {
      read_host_file(object);
    } else if (has_fatbin_magic(object)) {
      const Bytes bytes = up_to_end_of(object);
      search(bytes.subspan(read_fatbin(bytes, start_of(object))));
    } else {
      search_unstructured(object);
    }
  }

  void read_host_file(Bytes object) {
    std::vector<HostSection> sections;
    const bool sound = attempt([&] { sections = data_sections(object); });
    // An ELF section table comes last, so it is the first thing that a truncated file loses.
    if (!sound || sections.empty()) return search_unstructured(object);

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
    const bool has_linked_code = std::ranges::any_of(sections, [](const HostSection& section) {
      return role_of(section.name) == Role::kLinkedCode;
    });
    for (const auto& [name, data] : sections) {
      section_ = name;
      superseded_ = has_linked_code && role_of(name) == Role::kRelocatableCode;
      if (role_of(name) == Role::kBundles) {
        read_bundles(data);
      } else {
        is_fatbin_section(name) ? read_fatbin_section(data) : search(data);
      }
    }
    section_ = {};
    superseded_ = false;
  }

  /// Here, anything but fatbins and the zeros that align them is damage.
  void read_fatbin_section(Bytes section) {
    const Bytes bytes = up_to_end_of(section);
    std::size_t offset = start_of(section);
    while ((offset = as_text(bytes).find_first_not_of('\0', offset)) != std::string_view::npos) {
      offset = read_fatbin(bytes, offset);
    }
  }

  void search(Bytes data) {
    const Bytes bytes = up_to_end_of(data);
    std::size_t offset = start_of(data);
    while ((offset = find_fatbin(bytes, offset)) < bytes.size()) {
      offset = read_fatbin(bytes, offset);
    }
  }

  // Bundles are looked for only where there are no fatbins, to spare CUDA's files a second pass.
  void search_unstructured(Bytes data) {
    const std::size_t found = contents_.images.size();
    search(data);
    if (contents_.images.size() != found) return;
    const Bytes bytes = up_to_end_of(data);
    std::size_t offset = start_of(data);
    while ((offset = find_bundle(bytes, offset)) < bytes.size())
      offset = read_bundle(bytes, offset);
  }

  /// Here, anything but bundles and the zeros that align them is damage.
  void read_bundles(Bytes data) {
    const Bytes bytes = up_to_end_of(data);
    std::size_t offset = start_of(data);
    while ((offset = as_text(bytes).find_first_not_of('\0', offset)) != std::string_view::npos) {
      offset = read_bundle(bytes, offset);
    }
  }

  /// Returns where to go on. An empty entry, as the host's is, is no image.
  std::size_t read_bundle(Bytes bytes, std::size_t start) {
    if (!attempt([&] { contents_.bundles.emplace_back(bytes, start); }))
      return find_bundle(bytes, start + 1);
    const Bundle& bundle = contents_.bundles.back();
    fatbin_ = bundle.stored();
    for (const BundleEntry& entry : bundle.entries()) {
      if (entry.size == 0) continue;
      add(bundle.describe(entry), bundle.payload(entry));
      contents_.storage.back().bundle = &bundle;
      contents_.storage.back().bundle_entry = &entry;
    }
    return start + fatbin_.size();
  }

  /// Returns where to go on.
  std::size_t read_fatbin(Bytes bytes, std::size_t start) {
    FatbinHeader header{};
    if (!attempt([&] { header = read_fatbin_header(bytes, start); })) {
      return find_fatbin(bytes, start + 1);
    }
    std::size_t offset = start + sizeof header;
    std::size_t end = offset + header.entries_size;
    if (!base::fits(bytes, offset, header.entries_size)) {
      note(concat("fatbin at ", Hex{start}, ": ", header.entries_size,
                  " bytes run past the end at ", Hex{bytes.size()}));
      end = find_fatbin(bytes, offset);
    }
    fatbin_ = bytes.subspan(start, end - start);
    while (offset < end) offset = read_image(bytes.first(end), offset);
    return end;
  }

  /// Returns where the next entry starts.
  std::size_t read_image(Bytes bytes, std::size_t offset) {
    try {
      const FatbinEntry entry = read_entry(bytes, offset);
      add(describe(entry), entry.payload, entry);
      return offset + entry.size();
    } catch (const Error& error) {
      note(concat("image ", contents_.images.size(), " at ", Hex{offset}, ": ", error.what()));
      add({.kind = ImageKind::kDamaged}, bytes.subspan(offset, 0));
      return find_entry(bytes, offset + sizeof(EntryHeader));
    }
  }

  Bytes file_;
  Contents contents_;

  // Where the images being found are.
  Bytes object_;
  Bytes fatbin_;
  std::string_view member_;
  std::string_view section_;
  bool superseded_ = false;
};

}  // namespace

Contents find_contents(Bytes file) { return Finder(file).run(); }

}  // namespace unkern::container
