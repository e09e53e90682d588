// Windows objects. Nothing in them has an address yet, so a section grows where it lies, and pushes
// the rest of the file back.

#include "object/container/host.h"
#include "object/container/host_sections.h"
#include "support/fail.h"

namespace unkern::container {
namespace {

/// The relocations whose addend is the word that they apply to, by machine: addresses, and offsets
/// from the file's base, from the next instruction and from the section's start.
constexpr std::pair<std::uint16_t, std::uint16_t> kCoffWordRelocations[] = {
    {coff::kI386, 0x6},  {coff::kI386, 0x7},  {coff::kI386, 0x14}, {coff::kI386, 0xb},
    {coff::kAmd64, 0x1}, {coff::kAmd64, 0x2}, {coff::kAmd64, 0x3}, {coff::kAmd64, 0x4},
    {coff::kAmd64, 0xb}, {coff::kArm64, 0xe}, {coff::kArm64, 0x1}, {coff::kArm64, 0x2},
    {coff::kArm64, 0x8},
};
/// Those that give only the section's number.
constexpr std::pair<std::uint16_t, std::uint16_t> kNumberRelocations[] = {
    {coff::kI386, 0xa}, {coff::kAmd64, 0xa}, {coff::kArm64, 0xd}};

class CoffHost : public Host {
 public:
  explicit CoffHost(Bytes file) : Host(file), coff_(file) {
    for (const coff::Section& section : coff_.sections()) {
      if (!is_fatbin_section(section.name) || section.data.empty()) continue;
      add_section(&section - coff_.sections().data(), section.name, section.data, 0);
      if (section.header.relocation_count != 0) obstacle_ = "its section has relocations";
    }
  }

  Rope finish(Notes& /*notes*/) override {
    describe_sections();
    choose_sections_to_move();
    if (sections_.empty()) return splices_.apply();
    for (const FatbinSection& section : sections_)
      splices_.replace(section.offset, section.size, section.splices.apply());
    follow_offsets();
    follow_symbols();
    for (const coff::Section& section : coff_.sections()) follow_relocations(section);
    return splices_.apply();
  }

 private:
  // A section's symbol repeats its size, and may have a checksum by which linkers compare it.
  void describe_sections() {
    for (const coff::Symbol& symbol : coff_.symbols()) {
      const FatbinSection* section = section_numbered(symbol.section);
      if (section == nullptr || section->splices.empty() || !symbol.defines_section ||
          symbol.value != 0)
        continue;
      const std::uint64_t offset = symbol.offset + coff_.symbol_size();
      const Rope content = section->splices.apply();
      auto definition = read<coff::SectionDefinition>(offset);
      definition.size = content.size();
      if (definition.checksum != 0) definition.checksum = coff::section_checksum(content.flatten());
      splices_.overwrite(offset, definition);
    }
  }

  void follow_offsets() {
    const auto moved = splices_.mover();
    if (moved(file_.size()) > UINT32_MAX) fail("a COFF object cannot grow beyond 4 GiB");
    for (std::size_t i = 0; i < coff_.sections().size(); ++i) {
      coff::SectionHeader header = coff_.sections()[i].header;
      if (const FatbinSection* section = section_numbered(i))
        header.size = section->new_offset(header.size);
      for (std::uint32_t* offset :
           {&header.offset, &header.relocations_offset, &header.lines_offset})
        *offset = moved(*offset);
      splices_.overwrite(coff_.header_offset(i), header);
    }
    if (const Bytes symbols = coff_.symbols_and_strings(); !symbols.empty())
      coff_.set_symbols_offset(splices_, moved(symbols.data() - file_.data()));
  }

  void follow_symbols() {
    for (coff::Symbol symbol : coff_.symbols()) {
      if (const FatbinSection* section = section_numbered(symbol.section)) {
        symbol.value = section->new_offset(symbol.value);
        coff_.set_symbol(splices_, symbol);
      }
    }
  }

  void follow_relocations(const coff::Section& user) {
    for (const coff::Relocation& relocation : coff_.relocations(user)) {
      const coff::Symbol symbol = coff_.symbol(relocation.symbol);
      const FatbinSection* section = section_numbered(symbol.section);
      const std::pair kind(coff_.machine(), relocation.type);
      if (section == nullptr || std::ranges::count(kNumberRelocations, kind) != 0) continue;
      const std::uint32_t at = relocation.offset - user.header.address;
      if (std::ranges::count(kCoffWordRelocations, kind) == 0) {
        fail(printable(user.name), ": relocation for ", Hex{at}, ": its addend (type ",
             relocation.type, ") cannot be read, so ", section->name, " cannot grow");
      }
      const auto addend = read_at<std::int32_t>(user.data, at, "relocated word");
      splices_.overwrite(std::uint64_t{user.header.offset} + at,
                         static_cast<std::int32_t>(section->new_addend(symbol.value, addend, 0)));
    }
  }

  coff::File coff_;
};

}  // namespace

std::unique_ptr<Host> open_coff_host(Bytes file) { return std::make_unique<CoffHost>(file); }

}  // namespace unkern::container
