// Most addresses in debug sections are relocations, and move by their addends. The line and frame
// tables also hold distances, and .nv_debug_info_reg_sass bare offsets.

#include "target/nvidia/cubin/debug_addresses.h"

#include "object/dwarf/entries.h"

namespace unkern::nvidia {
namespace {

// For each function, its name and a counted list of where PTX registers live, and from where to
// where.
void move_register_ranges(const EditableCubin& cubin, dwarf::Section& section, const Mover& move) {
  const Buffer bytes = to_buffer(section.bytes());
  for (dwarf::Cursor in(bytes); !in.done();) {
    const auto symbol = cubin.find_symbol(in.string());
    const auto kernel =
        symbol ? cubin.kernel_in(cubin.elf.symbols[*symbol].section()) : std::nullopt;
    for (std::uint64_t count = in.fixed(4); count > 0; --count) {
      in.skip(4);
      in.string();
      in.skip(4);
      for (int bound = 0; bound < 2; ++bound) {
        const std::uint64_t at = in.offset();
        const std::uint64_t offset = in.fixed(4);
        if (kernel) section.set_number(at, 4, move(*kernel, offset));
      }
    }
  }
}

// Each compilation unit says where its line table starts.
void follow_line_tables(EditableCubin& cubin, const dwarf::Conventions& conventions,
                        const std::map<std::uint64_t, std::uint64_t>& moved) {
  constexpr std::uint64_t kLineTable = 0x10;
  const auto stayed = [](const auto& unit) { return unit.first == unit.second; };
  if (cubin.elf.find(".debug_info") == 0 || std::ranges::all_of(moved, stayed)) return;
  dwarf::Section section(cubin.elf, cubin.elf.find(".debug_info"), conventions);
  const Bytes abbreviations = cubin.elf.sections[cubin.elf.find(".debug_abbrev")].content.bytes();
  const auto follow = [&](const dwarf::Entry& entry) {
    if (entry.unit.version > 4) fail("at ", Hex{entry.unit.offset}, ": DWARF 5 is not read");
    for (const dwarf::Attribute& attribute : entry.attributes) {
      if (attribute.name != kLineTable) continue;
      const auto found = moved.find(section.number_at(attribute.offset, attribute.size));
      if (found != moved.end()) section.set_number(attribute.offset, attribute.size, found->second);
    }
  };
  dwarf::for_each_entry(section.bytes(), &section, abbreviations, dwarf::Reach::kUnits, follow);
  section.save();
}

}  // namespace

void move_debug_addresses(EditableCubin& cubin, const Mover& move) {
  const dwarf::Conventions conventions{
      address_size, [&](std::size_t section) { return cubin.kernel_in(section); }};
  const dwarf::Mover move_place = [&](dwarf::CodePlace place, dwarf::Side /*side*/) {
    return move(place.unit, place.offset);
  };
  std::map<std::uint64_t, std::uint64_t> line_tables;
  for (std::size_t i = 0; i < cubin.elf.sections.size(); ++i) {
    const std::string_view name = cubin.elf.sections[i].name;
    if (!is_debug_section(name) || cubin.elf.sections[i].size() == 0) continue;
    within([&] { return printable(name); },
           [&] {
             dwarf::Section section(cubin.elf, i, conventions);
             if (name == ".debug_frame") move_frame_addresses(section, move_place);
             if (name == ".debug_line") line_tables = move_line_addresses(section, move_place);
             if (name == ".nv_debug_line_sass") move_line_addresses(section, move_place);
             if (name == ".nv_debug_info_reg_sass") move_register_ranges(cubin, section, move);
             section.move_addresses(move_place);
             section.save();
           });
  }
  within([] { return ".debug_info"; },
         [&] { follow_line_tables(cubin, conventions, line_tables); });
}

std::vector<std::vector<std::uint64_t>> find_anchors(EditableCubin& cubin) {
  std::vector<std::vector<std::uint64_t>> anchors(cubin.kernels.size());
  const Mover note = [&](std::size_t kernel, std::uint64_t offset) {
    const auto [size, word_size] = cubin.extent_of(kernel);
    if (offset >= word_size && offset < size)
      anchors[kernel].push_back(offset - offset % word_size);
    return offset;
  };
  try {
    move_debug_addresses(cubin, note);
  } catch (const Error& error) {
    for (std::size_t i = 0; i < anchors.size(); ++i)
      cubin.kernels[i].fixed_places.push_back({cubin.extent_of(i).size, error.what()});
  }

  for (std::size_t i = 0; i < anchors.size(); ++i) {
    const KernelSections& own = cubin.kernels[i];
    for (const std::size_t symbol : own.other_symbols) {
      const Elf64_Sym& entry = cubin.elf.symbols[symbol].entry;
      note(i, entry.st_value);
      note(i, entry.st_value + entry.st_size);
    }
    if (own.symbol != 0) note(i, cubin.elf.symbols[own.symbol].entry.st_size);
    std::vector<std::uint64_t>& offsets = anchors[i];
    std::ranges::sort(offsets);
    offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
    const std::vector<InnerFunction> functions = cubin.functions_of(i);
    std::erase_if(offsets, [&](std::uint64_t offset) {
      return std::ranges::binary_search(functions, offset, {}, &InnerFunction::offset);
    });
  }
  return anchors;
}

}  // namespace unkern::nvidia
