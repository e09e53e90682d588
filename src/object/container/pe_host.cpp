// Windows executables and DLLs. A section that grows gets a new header, and the last place both in
// memory and in the file. Pointers keep their own addresses, so the base relocations stay right.

#include <elf.h>

#include "object/container/host.h"
#include "object/container/host_sections.h"
#include "support/fail.h"

namespace unkern::container {
namespace {

using coff::Directory;
using coff::SectionHeader;

// The loader's limits.
constexpr std::size_t kMostSections = 96;
constexpr std::uint64_t kLargestLoadedSize = std::uint64_t{2} << 30;
constexpr std::uint32_t kPage = 0x1000;
constexpr std::uint32_t kLargestFileAlignment = 0x10000;

class PeHost : public Host {
 public:
  explicit PeHost(Bytes file)
      : Host(file), coff_(file), linked_(coff_.linked().value()), header_(linked_.header) {
    is_linked_ = true;
    can_search_code_ = elf::can_search_code(machine());
    places_ = first_places(coff_);
    std::uint64_t previous_end = 0;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const coff::Section& section = coff_.sections()[i];
      const std::uint64_t address = linked_.base + section.header.address;
      if (is_fatbin_section(section.name) && !section.data.empty()) {
        FatbinSection& added = add_section(i, section.name, section.data, address);
        added.was_moved = places_[i] != i;
        added.adjoins_data = !added.was_moved && address == previous_end;
      }
      previous_end = address + section.header.loaded_size;
      if (is_vacated(section.name)) add_remnant(section.data, address);
      if (role_of(section.name) == Role::kWrappers) {
        read_wrappers(section.data, address, linked_.address_size,
                      [&](std::uint64_t slot) { return pointer_at(slot); });
      }
    }
    obstacle_ = find_obstacle();
  }

  Rope finish(Notes& notes) override {
    choose_sections_to_move();
    if (!sections_.empty()) move_sections();
    remove_signature(notes);
    // Zero says that the file has no checksum.
    const bool has_checksum = std::exchange(header_.checksum, 0) != 0;
    if (has_checksum) header_.checksum = coff::file_checksum(assemble());
    return assemble();
  }

 private:
  /// What the file holds from `address` to the end of its section.
  Bytes loaded_at(std::uint64_t address) const {
    for (const coff::Section& section : coff_.sections()) {
      const std::uint64_t inside = address - linked_.base - section.header.address;
      if (inside < section.data.size()) return section.data.subspan(inside);
    }
    return {};
  }

  std::optional<std::uint64_t> offset_of(std::uint64_t address) const override {
    const Bytes rest = loaded_at(address);
    return rest.empty() ? std::nullopt : std::optional(offset_in(file_, rest));
  }

  Bytes table_at(std::uint32_t address, std::uint64_t size, std::string_view what) const {
    const Bytes rest = loaded_at(linked_.base + address);
    if (rest.size() < size)
      fail(what, " at address ", Hex{address}, ": ", size, " bytes lie in no section");
    return rest.first(size);
  }

  std::uint64_t pointer_at(std::uint64_t address) const {
    const Bytes bytes = loaded_at(address);
    if (bytes.size() < linked_.address_size) return 0;
    return linked_.address_size == 4 ? read_at<std::uint32_t>(bytes, 0, "pointer")
                                     : read_at<std::uint64_t>(bytes, 0, "pointer");
  }

  std::string_view find_obstacle() const {
    // With smaller alignments, a section must lie at the same offset in the file as in memory.
    if (header_.section_alignment < kPage || !std::has_single_bit(header_.file_alignment) ||
        header_.file_alignment > std::min(kLargestFileAlignment, header_.section_alignment)) {
      return "the file's sections are not aligned as usual";
    }
    // A program that carries an archive finds it by where the last section, or the file, ends.
    Bytes rest = linked_.trailer;
    if (const Bytes symbols = coff_.symbols_and_strings(); !symbols.empty()) {
      if (symbols.data() != rest.data() || symbols.size() > rest.size())
        return "the symbol table does not follow the last section";
      rest = rest.subspan(symbols.size());
    }
    const bool signature_is_last =
        linked_.signature.empty() || linked_.signature.end() == file_.end();
    return all_zero(rest) && signature_is_last ? "" : "unknown data follows the last section";
  }

  void check_room_for_headers(std::size_t count) const {
    const std::uint64_t start = coff_.header_offset(coff_.sections().size());
    const std::uint64_t end = coff_.header_offset(count);
    const auto is_in_the_way = [&](const coff::Section& section) {
      return !section.data.empty() && section.header.offset < end;
    };
    if (count > kMostSections || end > header_.headers_size ||
        std::ranges::any_of(coff_.sections(), is_in_the_way) ||
        !all_zero(slice(file_, start, end - start, "section table"))) {
      fail(sections_.front().name, " has grown, and the section table at ",
           Hex{coff_.header_offset(0)}, " has no room for a header to move it with");
    }
  }

  void move_sections() {
    const std::size_t kept =
        coff_.sections().size() - std::ranges::count(sections_, true, &FatbinSection::was_moved);
    check_room_for_headers(kept + sections_.size());
    std::ranges::sort(sections_, {}, [&](const FatbinSection& s) { return places_[s.index]; });

    std::uint64_t address = 0;
    for (const coff::Section& section : std::span(coff_.sections()).first(kept)) {
      const SectionHeader& header = section.header;
      if (!section.data.empty())
        tail_start_ = std::max(tail_start_, std::uint64_t{header.offset} + header.size);
      const std::uint64_t size = header.loaded_size != 0 ? header.loaded_size : header.size;
      address = std::max(address, align_up(header.address + size, header_.section_alignment));
    }
    for (FatbinSection& section : sections_) {
      SectionHeader header = coff_.sections()[section.index].header;
      if (section.was_moved) {
        header_.data_size -= header.size;
      } else {
        leave_behind(section);
        vacate(section);
      }
      section.new_address = linked_.base + address;
      place(section.splices.apply(), address, header);
      splices_.overwrite(coff_.header_offset(kept + (&section - sections_.data())), header);
      address = header_.loaded_size;
    }
    coff_.set_section_count(splices_, kept + sections_.size());
    follow_references();
    follow_exports();
    follow_symbols(kept);
  }

  void leave_behind(const FatbinSection& section) {
    SectionHeader header = coff_.sections()[section.index].header;
    section.name.copy(header.name, sizeof header.name);
    header.name[0] = kVacatedMark;
    splices_.overwrite(coff_.header_offset(section.index), header);
  }

  // Adds `content` to the tail, and tells `header` where it is.
  void place(const Rope& content, std::uint64_t address, SectionHeader& header) {
    const std::uint64_t offset = align_up(tail_start_ + tail_.size(), header_.file_alignment);
    const std::uint64_t size = align_up(content.size(), header_.file_alignment);
    const std::uint64_t end = align_up(address + content.size(), header_.section_alignment);
    if (end > kLargestLoadedSize || offset + size > UINT32_MAX)
      fail("with its fatbins moved, the file would be larger than Windows loads");
    tail_.pad_to(offset - tail_start_);
    tail_.append(content);
    tail_.pad_to(offset + size - tail_start_);
    header.offset = offset;
    header.size = size;
    header.address = address;
    header.loaded_size = content.size();
    header_.data_size += size;
    header_.loaded_size = end;
  }

  // As ELF names it.
  std::uint16_t machine() const {
    return coff_.machine() == coff::kAmd64   ? EM_X86_64
           : coff_.machine() == coff::kI386  ? EM_386
           : coff_.machine() == coff::kArm64 ? EM_AARCH64
                                             : EM_NONE;
  }

  std::vector<Reference> find_references(std::uint64_t first, std::uint64_t last) const override {
    std::vector<Reference> found = find_relocated_pointers(first, last);
    const bool is_fixed = linked_.directory(Directory::kBaseRelocations).size == 0;
    // MSVC indexes an array by its distance from the file's base.
    elf::ReferenceSearch search{machine(), first, last, is_fixed};
    if (machine() == EM_X86_64) search.index_base = linked_.base;
    for (const coff::Section& section : coff_.sections()) {
      const std::uint64_t address = linked_.base + section.header.address;
      if ((section.header.flags & SectionHeader::kExecutable) != 0) {
        elf::search_code(search, section.data, address, found);
      } else if (!is_fatbin_section(section.name) && !is_vacated(section.name)) {
        elf::search_data(search, section.data, address, linked_.address_size, found);
      }
    }
    return found;
  }

  // They come in a block for each page; an entry is a type of 4 bits and an offset of 12.
  std::vector<Reference> find_relocated_pointers(std::uint64_t first, std::uint64_t last) const {
    std::vector<Reference> found;
    constexpr std::string_view kWhat = "base relocations";
    struct Block {
      std::uint32_t page, size;
    };
    const Directory directory = linked_.directory(Directory::kBaseRelocations);
    const Bytes table = table_at(directory.address, directory.size, kWhat);
    for (std::uint64_t at = 0; at < table.size();) {
      const auto block = read_at<Block>(table, at, kWhat);
      const std::uint64_t end = at + std::max<std::uint64_t>(block.size, sizeof block);
      for (at += sizeof block; at < end; at += sizeof(std::uint16_t)) {
        const auto entry = read_at<std::uint16_t>(table, at, kWhat);
        if (entry < kPage) continue;  // padding
        const std::uint64_t slot = linked_.base + block.page + entry % kPage;
        const std::uint64_t target = pointer_at(slot);
        if (target >= first && target <= last)
          found.push_back({Reference::Kind::kPointer, slot, target});
      }
    }
    return found;
  }

  void set_pointer(std::uint64_t place, std::uint64_t target) override {
    const std::uint64_t offset = offset_in(file_, loaded_at(place));
    if (linked_.address_size == 8) {
      splices_.overwrite(offset, target);
    } else if (target <= UINT32_MAX) {
      splices_.overwrite(offset, static_cast<std::uint32_t>(target));
    } else {
      fail("a moved fatbin would lie beyond the addresses of a 32-bit program");
    }
  }

  void follow_exports() {
    constexpr std::string_view kWhat = "exports";
    struct Exports {
      std::uint32_t other[5], count, name_count, addresses;
    };
    const Directory directory = linked_.directory(Directory::kExports);
    if (directory.size == 0) return;
    const auto exports =
        read_at<Exports>(table_at(directory.address, sizeof(Exports), kWhat), 0, kWhat);
    const Bytes table = table_at(exports.addresses, std::uint64_t{exports.count} * 4, kWhat);
    for (std::size_t at = 0; at < table.size(); at += 4) {
      const auto old = read_at<std::uint32_t>(table, at, kWhat);
      const std::uint32_t address = new_address(linked_.base + old) - linked_.base;
      if (address != old) splices_.overwrite(offset_in(file_, table) + at, address);
    }
  }

  void follow_symbols(std::size_t first_new) {
    for (coff::Symbol symbol : coff_.symbols()) {
      if (const FatbinSection* section = section_numbered(symbol.section)) {
        symbol.value = section->new_offset(symbol.value);
        symbol.section = first_new + (section - sections_.data());
        coff_.set_symbol(splices_, symbol);
      }
    }
    if (!coff_.symbols_and_strings().empty())
      coff_.set_symbols_offset(splices_, tail_start_ + tail_.size());
  }

  // It covers the fatbins. Windows takes a file with a wrong one for tampered with.
  void remove_signature(Notes& notes) {
    if (linked_.signature.empty()) return;
    splices_.overwrite(
        offset_in(file_, linked_.directories) + Directory::kSignature * sizeof(Directory),
        Directory{});
    splices_.replace(offset_in(file_, linked_.signature), linked_.signature.size(), {});
    const bool is_needed = (header_.flags & coff::LoaderHeader::kNeedsSignature) != 0;
    notes.push_back(
        concat("the Authenticode signature no longer holds, and is removed",
               is_needed ? "; Windows loads this file only once it is signed again" : ""));
  }

  // The tail goes between the sections that stay and the trailer.
  Rope assemble() {
    splices_.overwrite(linked_.header_offset, header_);
    if (sections_.empty()) return splices_.apply();
    Splices front = splices_;
    front.cut_off(tail_start_);
    Splices back = splices_;
    back.replace(0, offset_in(file_, linked_.trailer), {});
    Rope result = front.apply();
    result.append(tail_);
    result.append(back.apply());
    return result;
  }

  coff::File coff_;
  const coff::Linked& linked_;
  coff::LoaderHeader header_;
  std::vector<std::size_t> places_;
  Rope tail_;  // the sections that move
  std::uint64_t tail_start_ = 0;
};

}  // namespace

std::unique_ptr<Host> open_pe_host(Bytes file) { return std::make_unique<PeHost>(file); }

}  // namespace unkern::container
