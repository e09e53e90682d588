#include "target/nvidia/cubin/variables.h"

#include "text/growth.h"

namespace unkern::nvidia {
namespace {

using Space = ir::Variable::Space;

// Before linking, a variable's symbol has this type, and says its space in st_other.
constexpr std::uint8_t kUnlinkedVariable = STT_LOPROC;

constexpr std::uint64_t kMostZeros = elf::kLargestImage;
constexpr std::uint64_t kMostData = 256 << 20;

/// A section of variables.
struct Home {
  std::string_view name;
  Space space;
  std::uint32_t type;
  std::uint32_t unlinked_type;
  std::uint8_t unlinked_mark;
};

constexpr Home kOfZeros{".nv.global", Space::kGlobal, SHT_NOBITS, SHT_LOPROC + 7, 0x20};
constexpr Home kOfData{".nv.global.init", Space::kGlobal, SHT_PROGBITS, SHT_LOPROC + 8, 0x20};
constexpr Home kOfConstants{".nv.constant3", Space::kConstant, SHT_PROGBITS, kRelocatableBank + 3,
                            0x80};

void check_is_same(const EditableCubin& cubin, std::uint32_t index, const ir::Variable& variable) {
  const elf::Model::Symbol& symbol = cubin.elf.symbols[index];
  const auto refuse = [&](const auto&... pieces) {
    blame(variable.at, "the module has a `", printable(variable.name), "` already, ", pieces...);
  };
  if (space_of(cubin, symbol) != variable.space) refuse("of another kind");
  if (symbol.entry.st_size != variable.size) refuse("of ", counted(symbol.entry.st_size, "byte"));
  check_redeclaration(variable, variable.data.empty() ? Bytes() : cubin.initial_value(index),
                      symbol.entry.st_value,
                      cubin.elf.sections[symbol.section()].header.sh_addralign);
}

}  // namespace

std::optional<Space> space_of(const EditableCubin& cubin, const elf::Model::Symbol& symbol) {
  const unsigned type = ELF64_ST_TYPE(symbol.entry.st_info);
  if ((type != STT_OBJECT && type != kUnlinkedVariable) ||
      symbol.section() >= cubin.elf.sections.size())
    return {};
  for (const Home& home : {kOfZeros, kOfData, kOfConstants}) {
    if (cubin.elf.sections[symbol.section()].name == home.name) return home.space;
  }
  return {};
}

std::vector<std::string> globals_of(const EditableCubin& cubin) {
  std::vector<std::string> names;
  for (const elf::Model::Symbol& symbol : cubin.elf.symbols) {
    if (space_of(cubin, symbol) == Space::kGlobal && symbol.entry.st_size != 0)
      names.emplace_back(symbol.name);
  }
  return names;
}

bool add_variable(EditableCubin& cubin, const ir::Variable& variable) {
  if (const auto known = cubin.find_symbol(variable.name)) {
    check_is_same(cubin, *known, variable);
    return false;
  }
  const bool is_constant = variable.space == Space::kConstant;
  const Home& home = is_constant ? kOfConstants : variable.data.empty() ? kOfZeros : kOfData;
  const bool is_linked = cubin.elf.header.e_type != ET_REL;
  const std::size_t index = cubin.module_section(
      home.name, {.sh_type = is_linked ? home.type : home.unlinked_type,
                  .sh_flags = is_constant ? SHF_ALLOC : Elf64_Xword{SHF_WRITE | SHF_ALLOC}});
  cubin.section_symbol(index);

  elf::Model::Section& section = cubin.elf.sections[index];
  const std::uint64_t most = is_constant ? kBankSize : section.has_bytes() ? kMostData : kMostZeros;
  const std::uint64_t offset = align_up(std::min(section.size(), most), variable.alignment);
  if (offset + variable.size > most)
    blame(variable.at, home.name, " would have ", offset + variable.size,
          " bytes, and the most is ", most);
  section.resize(offset + variable.size);
  if (!variable.data.empty()) std::ranges::copy(variable.data, &section.content.edit()[offset]);
  section.header.sh_addralign =
      std::max<std::uint64_t>(section.header.sh_addralign, variable.alignment);

  const std::uint32_t symbol = cubin.add_symbol(
      cubin.elf.keep(variable.name),
      ELF64_ST_INFO(STB_GLOBAL, is_linked ? STT_OBJECT : kUnlinkedVariable), index);
  Elf64_Sym& entry = cubin.elf.symbols[symbol].entry;
  entry.st_other = is_linked ? 0 : home.unlinked_mark;
  entry.st_value = offset;
  entry.st_size = variable.size;
  return true;
}

}  // namespace unkern::nvidia
