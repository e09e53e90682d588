// Debug information says where code is in three ways: by an address, by a distance from one, and by
// a program that steps along. Addresses are only noted at first and changed last, so that every
// distance is worked out from the old ones. Distances of a variable size may grow their section;
// then the offsets that .debug_info holds into it follow.

#include "object/dwarf/move.h"

#include "object/dwarf/entries.h"
#include "object/dwarf/lists.h"

namespace unkern::dwarf {
namespace {

using Class = Attribute::Class;

enum Name : std::uint16_t {
  kLineTable = 0x10,
  kLowAddress = 0x11,
  kHighAddress = 0x12,
  kScopeStart = 0x2c,
  kMacroInfo = 0x43,
  kRanges = 0x55,
  kStringOffsetsBase = 0x72,
  kAddressBase = 0x73,
  kRangeListsBase = 0x74,
  kLocationListsBase = 0x8c,
};
constexpr std::uint64_t kLocation = 0x02;
constexpr std::uint64_t kFrameBase = 0x40;

constexpr std::string_view kWithoutAddresses[] = {
    ".debug_abbrev",       ".debug_str",         ".debug_line_str", ".debug_str_offsets",
    ".debug_names",        ".debug_pubnames",    ".debug_pubtypes", ".debug_macinfo",
    ".debug_gnu_pubnames", ".debug_gnu_pubtypes"};
constexpr std::string_view kWithAddresses[] = {
    ".debug_info",     ".debug_line",     ".debug_frame",  ".debug_addr", ".debug_aranges",
    ".debug_rnglists", ".debug_loclists", ".debug_ranges", ".debug_loc",  ".eh_frame"};

class Move {
 public:
  Move(elf::Model& elf, const Conventions& conventions, const Mover& move)
      : elf_(elf), move_(move) {
    for (std::size_t i = 0; i < elf.sections.size(); ++i) {
      const elf::Model::Section& section = elf.sections[i];
      if (!is_debug_section(section) || std::ranges::count(kWithoutAddresses, section.name) != 0)
        continue;
      if (std::ranges::count(kWithAddresses, section.name) == 0 ||
          (section.header.sh_flags & SHF_COMPRESSED) != 0 ||
          !sections_.try_emplace(section.name, elf, i, conventions).second)
        fail(printable(section.name), ": it may hold addresses, and is not read");
    }
  }

  void run() && {
    std::map<std::uint64_t, std::uint64_t> line_tables;
    with(".debug_frame", [&](Section& section) { move_frame_addresses(section, move_); });
    with(".eh_frame", [&](Section& section) { move_unwinding_addresses(section, move_); });
    with(".debug_line",
         [&](Section& section) { line_tables = move_line_addresses(section, move_); });
    with(".debug_addr", [&](Section& section) { note_address_tables(section); });
    with(".debug_aranges", [&](Section& section) { move_unit_ranges(section); });
    with(".debug_info", [&](Section& info) {
      const Bytes abbreviations = elf_.sections[elf_.find(".debug_abbrev")].content.bytes();
      for_each_entry(info.bytes(), &info, abbreviations, Reach::kAllEntries,
                     [&](const Entry& entry) {
                       if (entry.depth == 0) begin_unit(info, entry.unit, entry.attributes);
                       for (const Attribute& attribute : entry.attributes)
                         take(info, entry.attributes, attribute);
                     });
      follow(info, ".debug_line", [&](std::uint64_t offset) {
        return line_tables.contains(offset) ? line_tables[offset] : offset;
      });
      for (auto& [name, lists] : lists_) follow(info, name, lists.finish());
    });
    for (const std::string_view name : kWithAddresses) {
      with(name, [&](Section& section) {
        section.move_addresses(move_);
        section.save();
      });
    }
  }

 private:
  struct Unit {
    UnitHeader header;
    std::optional<CodePlace> base;
    std::map<std::uint64_t, std::uint64_t> tables;  // by DW_AT_addr_base and its like
  };

  template <typename Action>
  void with(std::string_view name, const Action& action) {
    if (const auto found = sections_.find(name); found != sections_.end())
      within([&] { return name; }, [&] { action(found->second); });
  }

  Section& section(std::string_view name) {
    const auto found = sections_.find(name);
    if (found == sections_.end()) fail("it refers to ", name, ", which is missing");
    return found->second;
  }

  static void note_address_tables(Section& section) {
    for (Cursor units(section.bytes()); !units.done();) {
      Cursor in = units.unit();
      for (in.skip(4); !in.done(); in.skip(section.address_size()))
        section.note_address(in.offset());
    }
  }

  void move_unit_ranges(Section& section) const {
    const std::size_t size = section.address_size();
    for (Cursor units(section.bytes()); !units.done();) {
      const std::uint64_t start = units.offset();
      Cursor in = units.unit();
      in.skip(4 + in.offset_size());
      in.skip(start + align_up(in.offset() - start, 2 * size) - in.offset());
      for (; !in.done(); in.skip(2 * size))
        section.move_size(in.offset() + size, size, section.note_address(in.offset()), move_);
    }
  }

  void begin_unit(Section& info, const UnitHeader& header, std::span<const Attribute> entry) {
    unit_ = {header};
    for (const Attribute& attribute : entry) {
      if (attribute.type == Class::kOffset)
        unit_.tables[attribute.name] = info.number_at(attribute.offset, attribute.size);
    }
    unit_.base = low_address(info, entry);
  }

  std::optional<CodePlace> indexed(std::uint64_t index) {
    const Section& table = section(".debug_addr");
    return table.code_at(unit_.tables[kAddressBase] + index * table.address_size());
  }

  std::optional<CodePlace> low_address(const Section& info, std::span<const Attribute> entry) {
    const auto low = std::ranges::find(entry, std::uint64_t{kLowAddress}, &Attribute::name);
    if (low == entry.end()) return {};
    return low->type == Class::kAddressIndex ? indexed(low->index) : info.code_at(low->offset);
  }

  void take(Section& info, std::span<const Attribute> entry, const Attribute& attribute) {
    const auto [name, type, offset, size, index, form] = attribute;
    // Before DWARF 4, offsets have the forms of constants.
    const bool is_old_offset =
        unit_.header.version < 4 && type == Class::kConstant && size >= 4 &&
        (name == kLineTable || name == kRanges || name == kLocation || name == kFrameBase);
    if (type == Class::kAddress) {
      info.note_address(offset, name == kHighAddress ? Side::kEnd : Side::kStart);
    } else if (type == Class::kExpression) {
      note_expression(info, offset, size);
    } else if (name == kHighAddress && type != Class::kAddressIndex) {
      if (type != Class::kConstant) fail("at ", Hex{offset}, ": a size that is not read");
      info.move_size(offset, size, low_address(info, entry), move_);
    } else if (type == Class::kOffset || type == Class::kListIndex || is_old_offset) {
      take_reference(info, attribute);
    }
  }

  void take_reference(const Section& info, const Attribute& attribute) {
    const std::uint64_t name = attribute.name;
    if (name == kStringOffsetsBase || name == kAddressBase || name == kMacroInfo) return;
    if (name == kLineTable) return references_[".debug_line"].push_back(attribute);

    const bool is_new = unit_.header.version >= 5;
    const bool ranges = name == kRanges || name == kScopeStart || name == kRangeListsBase;
    const std::string_view home = ranges ? (is_new ? ".debug_rnglists" : ".debug_ranges")
                                         : (is_new ? ".debug_loclists" : ".debug_loc");
    if (attribute.type != Class::kListIndex) references_[home].push_back(attribute);
    if (name == kRangeListsBase || name == kLocationListsBase) return;

    const auto kind = ranges ? Lists::Kind::kRanges : Lists::Kind::kLocations;
    Lists& lists = lists_.try_emplace(home, section(home), kind, move_).first->second;
    const std::uint64_t offset =
        attribute.type == Class::kListIndex
            ? lists.find(unit_.tables[ranges ? kRangeListsBase : kLocationListsBase],
                         attribute.index, unit_.header.offset_size)
            : info.number_at(attribute.offset, attribute.size);
    within([&] { return home; },
           [&] {
             if (!is_new) return lists.move_old_list(offset, unit_.base);
             lists.move_list(offset, unit_.base, [&](std::uint64_t i) { return indexed(i); });
           });
  }

  void follow(Section& info, std::string_view home,
              const std::function<std::uint64_t(std::uint64_t)>& moved) {
    for (const Attribute& reference : references_[home]) {
      info.set_number(reference.offset, reference.size,
                      moved(info.number_at(reference.offset, reference.size)));
    }
  }

  elf::Model& elf_;
  const Mover& move_;
  std::map<std::string_view, Section> sections_;
  std::map<std::string_view, Lists> lists_;
  std::map<std::string_view, std::vector<Attribute>> references_;  // by the section referred to
  Unit unit_{};
};

}  // namespace

void move_addresses(elf::Model& elf, const Conventions& conventions, const Mover& move) {
  Move(elf, conventions, move).run();
}

bool is_debug_section(const elf::Model::Section& section) {
  return section.size() != 0 &&
         (section.name.starts_with(".debug_") || section.name.starts_with(".zdebug_") ||
          section.name.starts_with(".eh_frame"));
}

}  // namespace unkern::dwarf
