#include "target/module_data.h"

#include <algorithm>

#include "support/fail.h"
#include "support/text.h"
#include "target/amdgpu/module.h"
#include "target/nvidia/cubin/variables.h"
#include "target/nvidia/module.h"

namespace unkern::target {
namespace {

using Symbol = elf::Model::Symbol;

constexpr std::string_view kDataSections[] = {
    nvidia::kBankPrefix, ".nv.global", ".rodata", ".data", ".bss", ".hsadata"};
// Clang makes this one's name from the source file's path.
constexpr std::string_view kUnitId = "__hip_cuid_";

class DataReader {
 public:
  explicit DataReader(const Module& module)
      : object_(amdgpu::find_object(module)),
        elf_(object_ != nullptr ? object_->elf : nvidia::parts_of(module).cubin.elf),
        is_linked_(object_ != nullptr && object_->is_linked()) {
    for (std::size_t i = 0; i < elf_.sections.size(); ++i) {
      const auto names_it = [&](auto prefix) { return elf_.sections[i].name.starts_with(prefix); };
      if (std::ranges::any_of(kDataSections, names_it)) sections_[i];
    }
    if (object_ != nullptr) return;
    // These are shown with their kernels.
    for (const nvidia::KernelSections& own : nvidia::parts_of(module).cubin.kernels) {
      sections_.erase(own.parameter_bank);
      sections_.erase(own.own_bank);
    }
  }

  std::vector<Datum> read() && {
    for (const Symbol& symbol : elf_.symbols) {
      const auto section = sections_.find(symbol.section());
      if (section != sections_.end() && symbol.entry.st_size != 0 &&
          ELF64_ST_TYPE(symbol.entry.st_info) != STT_SECTION)
        section->second.symbols.emplace(symbol.entry.st_value - start_of(section->first), &symbol);
    }
    for (const elf::Model::Section& table : elf_.sections) {
      if (table.has_relocations()) gather_pointers(table);
    }
    for (const auto& [index, parts] : sections_) read_section(elf_.sections[index], parts);
    return std::move(data_);
  }

 private:
  /// By offset in their section.
  struct Parts {
    std::map<std::uint64_t, const Symbol*> symbols;
    std::multimap<std::uint64_t, std::string> pointers;
  };

  std::uint64_t start_of(std::size_t section) const {
    return is_linked_ ? object_->address_of(section) : 0;
  }

  void gather_pointers(const elf::Model::Section& table) {
    if (!is_linked_ && !sections_.contains(table.header.sh_info)) return;
    const std::size_t link = table.header.sh_link;
    const std::vector<Symbol> dynamic = is_linked_ && link < elf_.sections.size()
                                            ? elf_.symbols_in(elf_.sections[link])
                                            : std::vector<Symbol>();
    for (const elf::Relocation& relocation : table.relocations()) {
      const auto section = sections_.find(is_linked_ ? object_->section_at(relocation.offset)
                                                     : table.header.sh_info);
      if (section == sections_.end()) continue;
      section->second.pointers.emplace(relocation.offset - start_of(section->first),
                                       target_of(relocation, is_linked_ ? dynamic : elf_.symbols));
    }
  }

  std::string target_of(const elf::Relocation& relocation, std::span<const Symbol> symbols) const {
    const Symbol* symbol =
        relocation.symbol < symbols.size() ? &symbols[relocation.symbol] : nullptr;
    auto offset = static_cast<std::uint64_t>(relocation.addend);
    // A code object names its own functions by addresses, which move with the code.
    if (object_ != nullptr && symbol != nullptr && symbol->name.empty()) {
      const std::uint64_t address = offset + (is_linked_ ? 0 : object_->address_of(*symbol));
      if (const auto index = object_->symbol_at(address)) {
        symbol = &elf_.symbols[*index];
        offset = address - object_->address_of(*symbol);
      }
    }
    return concat("&", quote_name(symbol != nullptr ? symbol->name : ""),
                  offset != 0 ? concat("+", Hex{offset}) : "");
  }

  void read_section(const elf::Model::Section& section, const Parts& parts) {
    Datum rest{std::string(section.name)};
    std::uint64_t end = 0;
    for (const auto& [offset, symbol] : parts.symbols) {
      if (offset > end) add_stretch(section, parts, end, offset - end, rest);
      end = std::max(end, offset + symbol->entry.st_size);
      if (symbol->name.starts_with(kUnitId) ||
          (object_ != nullptr && symbol->name.ends_with(amdgpu::kDescriptorSuffix)))
        continue;
      Datum& datum = data_.emplace_back(Datum{std::string(symbol->name)});
      add_stretch(section, parts, offset, symbol->entry.st_size, datum);
      datum.size = symbol->entry.st_size;
    }
    if (section.size() > end) add_stretch(section, parts, end, section.size() - end, rest);
    if (rest.size != 0) data_.push_back(std::move(rest));
  }

  // Zeros alone add nothing, since they may only be there to align the next variable.
  static void add_stretch(const elf::Model::Section& section, const Parts& parts,
                          std::uint64_t offset, std::uint64_t size, Datum& datum) {
    const Bytes all = section.content.bytes();
    const Bytes bytes = fits(all, offset, size) ? all.subspan(offset, size) : Bytes();
    const std::size_t had = datum.pointers.size();
    for (auto at = parts.pointers.lower_bound(offset);
         at != parts.pointers.end() && at->first - offset < size; ++at)
      datum.pointers.push_back(concat(Hex{datum.size + at->first - offset}, ": ", at->second));
    const bool is_zero = as_text(bytes).find_first_not_of('\0') == std::string_view::npos;
    if (!is_zero) {
      datum.bytes.resize(std::min<std::uint64_t>(datum.size, all.size()));
      append(datum.bytes, bytes);
    }
    if (!is_zero || datum.pointers.size() != had) datum.size += size;
  }

  const amdgpu::CodeObject* object_;
  const elf::Model& elf_;
  bool is_linked_;
  std::map<std::size_t, Parts> sections_;
  std::vector<Datum> data_;
};

// Four words, as a listing has them; empty behind the end.
std::string row_of(const Datum& datum, std::uint64_t offset, std::uint64_t size) {
  if (offset >= datum.size) return "";
  std::string row = concat(Hex{offset}, ":");
  for (std::uint64_t at = offset; at < std::min(offset + size, datum.size); at += 4) {
    std::uint32_t word = 0;
    if (at < datum.bytes.size())
      std::memcpy(&word, &datum.bytes[at], std::min(sizeof word, datum.bytes.size() - at));
    put(row, " ", Hex{word});
  }
  return row;
}

}  // namespace

std::vector<Datum> data_of(const Module& module) {
  if (module.image().kind != ImageKind::kCubin && amdgpu::find_object(module) == nullptr) return {};
  return DataReader(module).read();
}

std::set<std::string_view> variables_of(const Module& module) {
  constexpr std::string_view kCompilersOwn[] = {"$", "__", "_ZZ"};
  const amdgpu::CodeObject* object = amdgpu::find_object(module);
  if (!object && module.image().kind != ImageKind::kCubin) return {};
  const elf::Model& elf = object ? object->elf : nvidia::parts_of(module).cubin.elf;
  std::set<std::string_view> names;
  for (const elf::Model::Symbol& symbol : elf.symbols) {
    const std::string_view name = symbol.name;
    if (symbol.entry.st_size == 0 || symbol.section() == 0 ||
        symbol.section() >= elf.sections.size())
      continue;
    const std::string_view section = elf.sections[symbol.section()].name;
    const bool is_variable = object
                                 ? symbol.entry.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT)
                                 : section == ".nv.constant3" || section.starts_with(".nv.global");
    if (is_variable && name.find("_INTERNAL_") == std::string_view::npos &&
        name.find("_GLOBAL__N_") == std::string_view::npos &&
        std::ranges::none_of(kCompilersOwn, [&](auto start) { return name.starts_with(start); }))
      names.insert(name);
  }
  return names;
}

std::vector<std::string> globals_of(const Module& module) {
  if (module.image().kind != ImageKind::kCubin) return {};
  return nvidia::globals_of(nvidia::parts_of(module).cubin);
}

std::optional<ir::Variable> export_variable(const Module& module, std::string_view name) {
  constexpr std::uint64_t kMostAlignment = 256;
  const amdgpu::CodeObject* object = amdgpu::find_object(module);
  const elf::Model& elf = object != nullptr ? object->elf : nvidia::parts_of(module).cubin.elf;
  const auto symbol = std::ranges::find(elf.symbols, name, &Symbol::name);
  if (symbol != elf.symbols.end() && symbol->section() == 0 && object == nullptr &&
      ELF64_ST_TYPE(symbol->entry.st_info) != STT_FUNC)
    return {};
  const auto holds_data = [&](std::string_view prefix) {
    return elf.sections[symbol->section()].name.starts_with(prefix);
  };
  if (std::ranges::count(elf.symbols, name, &Symbol::name) != 1 || symbol->entry.st_size == 0 ||
      symbol->section() >= elf.sections.size() || std::ranges::none_of(kDataSections, holds_data))
    fail("it names ", quote_name(name), ", which is no global or constant variable of its module");
  for (const Datum& datum : data_of(module)) {
    if (datum.name == name && !datum.pointers.empty())
      fail("its variable ", quote_name(name), " starts with a pointer in it");
  }

  const elf::Model::Section& section = elf.sections[symbol->section()];
  const std::uint64_t offset = symbol->entry.st_value - section.header.sh_addr;
  const Bytes all = section.content.bytes();
  const bool is_constant = holds_data(nvidia::kBankPrefix) || holds_data(".rodata");
  ir::Variable variable{
      .name = std::string(name),
      .space = is_constant ? ir::Variable::Space::kConstant : ir::Variable::Space::kGlobal,
      .size = symbol->entry.st_size,
      .alignment = 1U << std::countr_zero(offset | section.header.sh_addralign | kMostAlignment)};
  if (fits(all, offset, variable.size))
    variable.data = to_buffer(all.subspan(offset, variable.size));
  if (is_constant ? !variables_of(module).contains(name)
                  : name.starts_with("__") || name.find_first_of("$.") == 0)
    put(variable.name, "$", digest_text(variable.data));
  return variable;
}

std::vector<std::string> describe_change(const Datum& before, const Datum& after) {
  constexpr std::size_t kMostLines = 16;
  constexpr std::uint64_t kRowSize = 16;
  std::vector<std::string> lines;
  const auto compare = [&](std::string_view one, std::string_view other) {
    if (one != other && !one.empty()) lines.push_back(concat("- ", one));
    if (one != other && !other.empty()) lines.push_back(concat("+ ", other));
  };
  compare(concat("size ", before.size), concat("size ", after.size));
  const auto pointer = [](const Datum& datum, std::size_t i) {
    return i < datum.pointers.size() ? std::string_view(datum.pointers[i]) : "";
  };
  const std::size_t pointers = std::max(before.pointers.size(), after.pointers.size());
  for (std::size_t i = 0; i < pointers && lines.size() <= kMostLines; ++i)
    compare(pointer(before, i), pointer(after, i));
  const std::uint64_t end = std::max(before.bytes.size(), after.bytes.size());
  for (std::uint64_t at = 0; at < end && lines.size() <= kMostLines; at += kRowSize)
    compare(row_of(before, at, kRowSize), row_of(after, at, kRowSize));
  if (lines.size() > kMostLines) {
    lines.resize(kMostLines);
    lines.emplace_back("...");
  }
  return lines;
}

}  // namespace unkern::target
