// A linked code object has no relocations left for most of its addresses, so they are found again:
//
//   in code           branches, and the literals that are added to the program counter
//   in descriptors    the entry offset
//   in tables         both symbol tables, the dynamic section, relocations and their addends
//   in debug sections see object/dwarf/move.h
//
// Any other pointer in data has a dynamic relocation, since the code runs at any address. Finding
// the places that an edit must keep track of is the same walk, in which nothing moves.

#include "target/amdgpu/code_object/relink.h"

#include "object/dwarf/move.h"
#include "object/elf/new_section.h"
#include "support/source.h"
#include "target/amdgpu/code_object/growth.h"
#include "target/amdgpu/code_object/placement.h"

namespace unkern::amdgpu {
namespace {

using dwarf::Side;
using Symbol = elf::Model::Symbol;

constexpr Elf64_Sxword kAddressTags[] = {
    DT_PLTGOT,     DT_HASH,       DT_STRTAB,        DT_SYMTAB,  DT_RELA,   DT_INIT,
    DT_FINI,       DT_REL,        DT_JMPREL,        DT_VERSYM,  DT_VERDEF, DT_VERNEED,
    DT_INIT_ARRAY, DT_FINI_ARRAY, DT_PREINIT_ARRAY, DT_GNU_HASH};

std::vector<std::size_t> removed_among(const std::map<std::size_t, NewCode>& codes) {
  std::vector<std::size_t> removed;
  for (const auto& [index, code] : codes) {
    if (code.is_removed) removed.push_back(index);
  }
  return removed;
}

class Relinker {
 public:
  Relinker(CodeObject& object, const gcn::Table& table, const std::map<std::size_t, NewCode>& codes)
      : object_(object),
        elf_(object.elf),
        table_(table),
        codes_(codes),
        descriptors_(object.descriptors()),
        removal_(object, removed_among(codes)),
        placement_(object, codes) {}

  Buffer run() && {
    follow_code();
    follow_relocations();
    if (placement_.moves_anything()) {
      check_data_in_code();
      follow_descriptors();
      within([] { return "code moves, and debug information cannot follow unless stripped"; },
             [&] { follow_debug_information(); });
      follow_dynamic_section();
      follow_symbols();
    }
    removal_.drop_symbols();
    if (object_.is_linked() && object_.first_added_section < elf_.sections.size())
      elf::put_loaded_sections_first(elf_);
    const elf::Spacing spacing = object_.spacing();
    return elf::write(std::move(elf_), spacing);
  }

  std::vector<std::vector<std::uint64_t>> find_anchors(bool with_debug_information) && {
    anchors_.emplace(object_.functions.size());
    try {
      follow_code();
      follow_relocations();
      follow_descriptors();
      follow_symbols();
      if (with_debug_information) follow_debug_information();
    } catch (const Error&) {
      // It will be met again, and reported, by any edit that moves code.
    }
    for (std::vector<std::uint64_t>& offsets : *anchors_) {
      std::ranges::sort(offsets);
      offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
    }
    return std::move(*anchors_);
  }

 private:
  bool must_look() const { return anchors_ || placement_.moves_anything(); }

  std::string describe(std::uint64_t address) const {
    if (const FunctionSymbol* function = object_.function_at(address))
      return concat(quote_name(function->name), "+", Hex{address - function->address});
    const std::size_t section = object_.section_at(address);
    if (section == 0) return concat(Hex{address});
    return concat(printable(elf_.sections[section].name), "+",
                  Hex{address - object_.address_of(section)});
  }

  /// `user` is the address of what is at fault, for when no listing is.
  template <typename... Pieces>
  [[noreturn]] void refuse(const char* at, std::uint64_t user, const Pieces&... pieces) const {
    if (at != nullptr) blame(at, pieces...);
    fail("at ", describe(user), ": ", pieces...);
  }

  void note(std::uint64_t address) {
    const FunctionSymbol* function = anchors_ ? object_.function_at(address) : nullptr;
    if (function != nullptr && address != function->address)
      (*anchors_)[function - object_.functions.data()].push_back(address - function->address);
  }

  std::uint64_t move(std::uint64_t target, std::uint64_t user, const char* at = nullptr) {
    note(target);
    if (const FunctionSymbol* removed = removal_.owner_of(target))
      refuse(at, user, "this still refers to ", quote_name(removed->name),
             ", which therefore cannot be removed");
    if (const auto address = placement_.certain(target)) return *address;
    refuse(at, user, "this refers to ", describe(target),
           ", and no label says where that has gone; a listing from `dis --module` has one");
  }

  std::uint64_t move_roughly(std::size_t section, std::uint64_t address, Side side) {
    note(address);
    return placement_.likely(section, address, side);
  }

  std::uint64_t move(const Symbol& symbol) {
    return move_roughly(symbol.section(), object_.address_of(symbol), Side::kStart);
  }

  void follow_code() {
    for (std::size_t i = 0; i < object_.functions.size(); ++i) {
      if (const auto code = codes_.find(i); code != codes_.end()) {
        apply(i, code->second);
        check_links(i, code->second);
      } else {
        apply(i, read_old_code(object_.functions[i]));
      }
    }
  }

  NewCode read_old_code(const FunctionSymbol& function) {
    NewCode code;
    const References references =
        must_look() ? find_references({table_, function.wave}, function.code, function.data)
                    : References();
    if (references.doubt && references.may_lead_out)
      check_surroundings(function, nullptr, *references.doubt);
    for (const auto& [instruction, field, target] : references.list) {
      if (target >= function.code.size() && relocation_at(function, field.offset) == nullptr)
        code.links.push_back({field, function.address + target});
    }
    for (const elf::Relocation& relocation : function.relocations) {
      const Reference* reference = references.find(relocation.offset);
      code.sites.push_back({relocation});
      if (reference != nullptr && reference->field.kind != Field::Kind::kBranch &&
          !reference->field.is_negated)
        code.sites.back().bias = relocation.offset - reference->field.from;
    }
    return code;
  }

  // An address that is not understood may be that of any data or device function. It is not that of
  // another kernel, which only a launch enters.
  void check_surroundings(const FunctionSymbol& function, const char* at, const Doubt& doubt) {
    if (!placement_.moves_anything()) return;
    if (!landmarks_) landmarks_ = placement_.landmarks();
    const std::size_t index = &function - object_.functions.data();
    const std::uint64_t own = placement_.address_of(index) - function.address;
    for (const auto& [address, shift] : *landmarks_) {
      if (shift == own || address == function.address ||
          (!object_.is_linked() && object_.section_at(address) != function.section))
        continue;
      refuse(at, function.address + doubt.offset, doubt.reason, ", and it may lead to ",
             describe(address),
             ", which would not keep its distance; keep the edit within the "
             "old size, or make this address from a name, as in `table@rel32@lo+pc`");
    }
  }

  void apply(std::size_t index, const NewCode& code) {
    const FunctionSymbol& function = object_.functions[index];
    const std::uint64_t address = placement_.address_of(index);
    if (code.fixed != nullptr)
      check_surroundings(function, code.fixed, {0, "the address here is not understood"});
    if (code.numbered != nullptr && placement_.moves_anything())
      blame(code.numbered,
            "this leads out of its function by a number, and code moves; write the name of its "
            "target");
    for (const auto& [field, target, at, is_own] : code.links) {
      const std::uint64_t user = function.address + field.offset;
      if (field.kind == Field::Kind::kBranch && placement_.shifts_anything() &&
          object_.function_at(target) == nullptr)
        refuse(at, user, "this branches to ", describe(target), ", which no function covers");
      const std::uint64_t moved = is_own ? address + target : move(target, user, at);
      if (!anchors_ && !field.write(placement_.code_of(index), moved - address))
        refuse(at, user, "this branch no longer reaches ", describe(target));
    }
    for (Site site : code.sites) {
      follow_addend(site, function.address + site.relocation.offset, function.section);
      site.relocation.offset +=
          address -
          placement_.likely(function.section, object_.address_of(function.section), Side::kStart);
      in_code_[function.section].push_back(site.relocation);
    }
  }

  // An upper half that is written as a number, or a literal of 32 bits, may not suit a new target.
  void check_links(std::size_t index, const NewCode& code) {
    const auto is_low = [](const Link& link) { return link.field.kind == Field::Kind::kLow; };
    if (std::ranges::count_if(code.links, is_low) ==
        std::ranges::count(code.links, Field::Kind::kHigh,
                           [](auto& link) { return link.field.kind; }))
      return;
    const References found = find_references({table_, object_.functions[index].wave},
                                             placement_.code_of(index), code.data);
    for (const Link& link : code.links) {
      const Reference* sum = is_low(link) ? found.find_sum(link.field.offset) : nullptr;
      if (sum == nullptr || sum->field.from != link.field.from) continue;
      if (link.is_own
              ? sum->target != link.target
              : placement_.address_of(index) + sum->target != placement_.certain(link.target))
        blame(link.at,
              "the upper half of this distance is wrong; add both halves, and write that one with "
              "@rel32@hi");
    }
  }

  // Of a relocation that applies to `section`, which is not linked yet.
  void follow_addend(Site& site, std::uint64_t user, std::size_t section) {
    elf::Relocation& relocation = site.relocation;
    if (!must_look() || is_through_got(relocation.type) || relocation.symbol >= elf_.symbols.size())
      return;
    const Symbol& symbol = elf_.symbols[relocation.symbol];
    if (!object_.is_loaded(symbol.section()) ||
        (elf_.sections[symbol.section()].header.sh_flags & SHF_EXECINSTR) == 0)
      return;
    if (!is_distance(relocation.type)) site.bias = 0;
    const std::size_t table = object_.relocations_for(section);
    if (site.bias && elf_.sections[table].header.sh_type != SHT_REL) {
      const std::uint64_t target = object_.address_of(symbol) + relocation.addend - *site.bias;
      relocation.addend = move(target, user, site.at) - move(symbol) + *site.bias;
    } else if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_SECTION &&
               placement_.moves_within(symbol.section())) {
      refuse(site.at, user, "it is not known which place in ",
             printable(elf_.sections[symbol.section()].name), " this relocation is for");
    }
  }

  void follow_relocations() {
    for (const auto& [section, relocations] : in_code_) {
      if (object_.relocations_for(section) == 0) object_.add_relocations_for(section);
    }
    for (std::size_t i = 0; i < elf_.sections.size(); ++i) {
      elf::Model::Section& table = elf_.sections[i];
      const bool is_dynamic = object_.is_loaded(i) && table.header.sh_type == SHT_RELA;
      if (!table.has_relocations() && table.header.sh_type != elf::kPackedRelocations) continue;
      if (!object_.is_linked()) {
        follow_static_relocations(i);
      } else if (is_dynamic) {
        if (must_look()) follow_dynamic_relocations(table);
      } else if (placement_.moves_anything()) {
        fail(printable(table.name), ": relocations of this kind cannot follow code that moves");
      }
    }
  }

  void follow_static_relocations(std::size_t index) {
    elf::Model::Section& table = elf_.sections[index];
    const std::size_t section = table.header.sh_info;
    if (section >= elf_.sections.size() || dwarf::is_debug_section(elf_.sections[section])) return;
    const std::uint64_t base = object_.address_of(section);
    std::vector<elf::Relocation> old = table.relocations();
    std::vector<elf::Relocation> fresh = std::exchange(in_code_[section], {});
    for (const elf::Relocation& relocation : old) {
      const std::uint64_t user = base + relocation.offset;
      if (object_.function_at(user) != nullptr) {
        if (index == object_.relocations_for(section)) continue;
        if (placement_.moves_anything()) refuse(nullptr, user, "a second table relocates this");
      }
      Site site{relocation};
      if (std::ranges::binary_search(descriptors_, user - kEntryOffsetAt))
        site.bias = kEntryOffsetAt;
      follow_addend(site, user, section);
      site.relocation.offset = placement_.likely(section, user, Side::kStart) - base;
      fresh.push_back(site.relocation);
    }
    std::ranges::stable_sort(old, {}, &elf::Relocation::offset);
    std::ranges::stable_sort(fresh, {}, &elf::Relocation::offset);
    if (fresh != old) table.set_relocations(fresh);
  }

  void follow_dynamic_relocations(elf::Model::Section& table) {
    const std::vector<Symbol> symbols =
        table.header.sh_link == 0 || table.header.sh_link >= elf_.sections.size()
            ? std::vector<Symbol>()
            : elf_.symbols_in(elf_.sections[table.header.sh_link]);
    std::vector<elf::Relocation> relocations = table.relocations();
    for (elf::Relocation& relocation : relocations) {
      const std::uint64_t user = relocation.offset;
      const std::uint64_t addend = relocation.addend;
      relocation.offset = move(user, user);
      if (relocation.type == kRelative64) {
        relocation.addend = move(addend, user);
        if (read_at(user) == addend) write_at(user, relocation.addend);
      } else if (relocation.symbol < symbols.size() &&
                 object_.is_loaded(symbols[relocation.symbol].section())) {
        const Symbol& symbol = symbols[relocation.symbol];
        relocation.addend = move(symbol.entry.st_value + addend, user) - move(symbol);
      }
    }
    table.set_relocations(relocations);
  }

  // These take an old address, outside any function.
  std::pair<elf::Content*, std::uint64_t> locate(std::uint64_t address) {
    const std::size_t section = object_.section_at(address);
    const std::uint64_t start =
        placement_.likely(section, object_.address_of(section), Side::kStart);
    return {&elf_.sections[section].content,
            placement_.likely(section, address, Side::kStart) - start};
  }

  std::optional<std::uint64_t> read_at(std::uint64_t address) {
    const auto [content, offset] = locate(address);
    if (!fits(content->bytes(), offset, sizeof address)) return {};
    return unkern::read_at<std::uint64_t>(content->bytes(), offset, "address");
  }

  void write_at(std::uint64_t address, std::uint64_t value) {
    if (read_at(address) == value) return;
    const auto [content, offset] = locate(address);
    unkern::write_at(content->edit(), offset, value, "address");
  }

  // Unless it is linked, an offset of 0 is waiting for its relocation.
  void follow_descriptors() {
    for (const std::uint64_t address : descriptors_) {
      const std::uint64_t field = address + kEntryOffsetAt;
      if (const std::uint64_t offset = read_at(field).value_or(0); offset != 0)
        write_at(field, move(address + offset, field) - move(address, field));
    }
  }

  // What no symbol calls code is moved as it is, unless it reads the program counter.
  void check_data_in_code() const {
    const gcn::Decoder decoder(table_, object_.processor().default_wave());
    for (std::size_t i = 0; i < elf_.sections.size() && placement_.shifts_anything(); ++i) {
      for (const auto& [start, size] : object_.between_functions(i)) {
        const std::uint64_t base = object_.address_of(i);
        const Bytes bytes = elf_.sections[i].content.bytes();
        const std::uint64_t shift = placement_.likely(i, base + start + size - 1, Side::kStart) -
                                    placement_.likely(i, base, Side::kStart) - (start + size - 1);
        for (std::uint64_t at = align_up(start, 4); at + 4 <= start + size; at += 4) {
          if (fits(bytes, at + shift, 4) && !object_.symbol_at(base + at) &&
              decoder.decode(bytes.subspan(at + shift, 4)).role == gcn::Role::kGetPc)
            refuse(nullptr, base + at, "this looks like code, but no function's symbol covers it");
        }
      }
    }
  }

  void follow_debug_information() {
    const bool is_linked = object_.is_linked();
    const auto unit_in = [&](std::size_t section) {
      return object_.is_loaded(section) ? std::optional(section) : std::nullopt;
    };
    const auto move_place = [&](dwarf::CodePlace place, Side side) {
      const std::uint64_t base = is_linked ? 0 : object_.address_of(place.unit);
      const std::size_t section =
          is_linked ? object_.section_at(place.offset - (side == Side::kEnd ? 1 : 0)) : place.unit;
      return move_roughly(section, base + place.offset, side) - base;
    };
    dwarf::move_addresses(elf_, {address_size, unit_in, is_linked}, move_place);
  }

  void follow_dynamic_section() {
    for (elf::Model::Section& section : elf_.sections) {
      if (section.header.sh_type != SHT_DYNAMIC) continue;
      Buffer& bytes = section.content.edit();
      for (std::size_t at = 0; at < bytes.size(); at += sizeof(Elf64_Dyn)) {
        auto entry = unkern::read_at<Elf64_Dyn>(bytes, at, section.name);
        if (std::ranges::count(kAddressTags, entry.d_tag) == 0) continue;
        entry.d_un.d_ptr = move(entry.d_un.d_ptr, section.header.sh_addr + at);
        unkern::write_at(bytes, at, entry, section.name);
      }
    }
    if (elf_.header.e_entry != 0) elf_.header.e_entry = move(elf_.header.e_entry, 0);
  }

  void follow(Symbol& symbol) {
    const std::uint64_t address = object_.address_of(symbol);
    const std::uint64_t start = move(symbol);
    Elf64_Sym& entry = symbol.entry;
    if (entry.st_size != 0) {
      entry.st_size =
          std::max(start, move_roughly(symbol.section(), address + entry.st_size, Side::kEnd)) -
          start;
    }
    entry.st_value += start - address;
  }

  void follow_symbols() {
    for (elf::Model::Section& table : elf_.sections) {
      if (table.header.sh_type != SHT_DYNSYM) continue;
      Buffer entries;
      for (Symbol& symbol : elf_.symbols_in(table)) {
        follow(symbol);
        append(entries, bytes_of(symbol.entry));
      }
      table.content = elf::Content(std::move(entries));
    }
    for (Symbol& symbol : elf_.symbols) follow(symbol);
  }

  CodeObject& object_;
  elf::Model& elf_;
  const gcn::Table& table_;
  const std::map<std::size_t, NewCode>& codes_;
  std::vector<std::uint64_t> descriptors_;
  Removal removal_;
  Placement placement_;
  std::map<std::size_t, std::vector<elf::Relocation>> in_code_;  // by the section that they are in
  std::optional<std::vector<std::vector<std::uint64_t>>> anchors_;
  std::optional<std::vector<Placement::Landmark>> landmarks_;
};

}  // namespace

Buffer relink(CodeObject object, const gcn::Table& table,
              const std::map<std::size_t, NewCode>& codes) {
  return Relinker(object, table, codes).run();
}

std::vector<std::vector<std::uint64_t>> find_anchors(CodeObject object, const gcn::Table& table,
                                                     bool with_debug_information) {
  const std::map<std::size_t, NewCode> none;
  return Relinker(object, table, none).find_anchors(with_debug_information);
}

}  // namespace unkern::amdgpu
