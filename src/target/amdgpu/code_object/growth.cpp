// What is added lies in sections of its own, behind all others. So old code keeps its distance from
// all that it may refer to, even where its addresses are not understood. The tables that grow come
// before both, and move both alike.
//
// ROCm's loader copies every segment into one zeroed allocation, which ends with the last segment.
// It finds variables and descriptors among the global symbols of .symtab, or if asked of .dynsym.

#include "target/amdgpu/code_object/growth.h"

#include <set>

#include "object/elf/new_section.h"
#include "object/elf/symbol_tables.h"
#include "support/rope.h"

namespace unkern::amdgpu {
namespace {

constexpr std::string_view kKernelsKey = "amdhsa.kernels";

// `edit` gets the kernels' entries of each note, and returns whether it has changed them.
void edit_metadata(elf::Model& elf, const std::function<bool(std::vector<Buffer>&)>& edit) {
  std::map<std::size_t, Splices> sections;
  for (const Note& note : read_notes(elf)) {
    if (note.kind != kMetadataNote) continue;
    const msgpack::Value root(note.content);
    std::vector<Buffer> entries;
    for (const msgpack::Value& entry : root[kKernelsKey].items())
      entries.push_back(to_buffer(entry.bytes()));
    if (!edit(entries)) continue;
    sections.try_emplace(note.section, elf.sections[note.section].content.bytes())
        .first->second.replace(
            note.offset, note.size,
            Rope(make_note(note.kind, root.with(kKernelsKey, msgpack::array(entries)))));
  }
  for (const auto& [section, splices] : sections)
    elf.sections[section].content = elf::Content(splices.apply().flatten());
}

class Grower {
 public:
  explicit Grower(CodeObject& object) : object_(object), elf_(object.elf) {}

  void add(const BlankVariable& variable) {
    const Part part = variable.is_constant       ? kConstants
                      : variable.content.empty() ? kZeros
                                                 : kGlobals;
    add_symbol(variable.name, STT_OBJECT, part, variable.alignment, variable.size,
               variable.content);
  }

  void add(const BlankFunction& function) {
    pad_code(sections_[kCode].content.edit(), kEntryAlignment);
    add_symbol(function.name, STT_FUNC, kCode, kEntryAlignment, function.size,
               Buffer(function.size, kAbsentCode));
    if (!function.launch) return;
    descriptors_.push_back(symbols_.size());
    add_symbol(concat(function.name, kDescriptorSuffix), STT_OBJECT, kConstants, kDescriptorSize,
               kDescriptorSize, function.launch->descriptor());
    entries_.push_back(to_buffer(function.launch->metadata()));
  }

  void finish() && {
    if (sections_[kCode].size() != 0)
      end_code(sections_[kCode].content.edit(), object_.processor());
    std::size_t indices[kParts] = {};
    for (std::size_t part = 0; part < kParts; ++part) {
      if (sections_[part].size() == 0) continue;
      sections_[part].name = free_name(sections_[part].name);
      indices[part] = elf::append_loaded_section(elf_, std::move(sections_[part]));
    }
    for (elf::Model::Symbol& symbol : symbols_) {
      symbol.set_section(indices[symbol.entry.st_shndx]);
      symbol.entry.st_value += elf_.sections[symbol.section()].header.sh_addr;
    }
    if (!descriptors_.empty()) describe_kernels(indices[kConstants]);
    elf::edit_dynamic_symbols(elf_, symbols_, [](const auto& /*symbol*/) { return false; });
    // In a stripped file, these are read again from the dynamic table.
    elf_.symbols.insert(elf_.symbols.end(), symbols_.begin(), symbols_.end());
    if (elf_.symbol_section() == 0) elf_.symbols.clear();
  }

 private:
  enum Part : std::uint8_t { kConstants, kCode, kGlobals, kZeros, kParts };

  // Until its section has a place, a symbol names the part.
  void add_symbol(const std::string& name, unsigned type, Part part, std::uint64_t alignment,
                  std::uint64_t size, Bytes first_bytes) {
    elf::Model::Section& section = sections_[part];
    const std::uint64_t offset = align_up(section.size(), alignment);
    section.header.sh_addralign = std::max(section.header.sh_addralign, alignment);
    section.resize(offset + size);
    if (!first_bytes.empty()) std::ranges::copy(first_bytes, &section.content.edit()[offset]);
    symbols_.push_back({elf_.keep(name),
                        {0, static_cast<std::uint8_t>(ELF64_ST_INFO(STB_GLOBAL, type)),
                         STV_PROTECTED, part, offset, size}});
  }

  // A linker gathers `.text.1` into `.text`, and likewise the others.
  std::string_view free_name(std::string_view usual) {
    std::string name(usual);
    for (unsigned n = 1; elf_.find(name) != 0; ++n) name = concat(usual, ".", n);
    return elf_.keep(std::move(name));
  }

  // A descriptor's symbol follows its kernel's.
  void describe_kernels(std::size_t section) {
    std::vector<elf::Relocation> relocations;
    for (const std::size_t index : descriptors_) {
      const std::uint64_t address = symbols_[index].entry.st_value;
      const std::uint64_t field = address - elf_.sections[section].header.sh_addr + kEntryOffsetAt;
      write_at(elf_.sections[section].content.edit(), field,
               object_.is_linked() ? symbols_[index - 1].entry.st_value - address : 0,
               "descriptor");
      relocations.push_back({field, kRel64,
                             static_cast<std::uint32_t>(elf_.symbols.size() + index - 1),
                             kEntryOffsetAt});
    }
    if (!object_.is_linked()) {
      object_.add_relocations_for(section);
      elf_.sections.back().set_relocations(relocations);
    }
    edit_metadata(elf_, [&](std::vector<Buffer>& entries) {
      std::ranges::move(entries_, std::back_inserter(entries));
      return !std::exchange(entries_, {}).empty();
    });
    if (!entries_.empty()) fail("it has no metadata, in which a new kernel could be described");
  }

  CodeObject& object_;
  elf::Model& elf_;
  elf::Model::Section sections_[kParts] = {
      {".rodata", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC}},
      {".text", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR}},
      {".data", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_WRITE}},
      {".bss", {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_WRITE}}};
  std::vector<elf::Model::Symbol> symbols_;
  std::vector<std::size_t> descriptors_;  // among those
  std::vector<Buffer> entries_;           // of metadata
};

}  // namespace

CodeObject with_additions(CodeObject object, std::span<const BlankVariable> variables,
                          std::span<const BlankFunction> functions) {
  const std::size_t first_added = object.elf.sections.size();
  const std::size_t count = object.functions.size() + functions.size();
  Grower grower(object);
  for (const BlankFunction& function : functions) grower.add(function);
  for (const BlankVariable& variable : variables) grower.add(variable);
  std::move(grower).finish();
  CodeObject grown(std::move(object.elf));
  if (grown.functions.size() != count) fail("it has no table of symbols that could be added to");
  grown.first_added_section = first_added;
  return grown;
}

Removal::Removal(CodeObject& object, std::span<const std::size_t> functions) : object_(object) {
  if (functions.empty()) return;
  std::set<std::string> symbols;
  for (const std::size_t index : functions) {
    const FunctionSymbol& function = object.functions[index];
    starts_[function.end()] = {function.address, &function};
    if (function.descriptor.empty()) continue;
    starts_[function.descriptor_address + kDescriptorSize] = {function.descriptor_address,
                                                              &function};
    symbols.insert(concat(function.name, kDescriptorSuffix));
    clear_descriptor(function);
  }
  edit_metadata(object.elf, [&](std::vector<Buffer>& entries) {
    return 0 != std::erase_if(entries, [&](const Buffer& entry) {
             return symbols.contains(std::string(msgpack::Value(entry)[".symbol"].text()));
           });
  });
  elf::edit_dynamic_symbols(object.elf, {}, std::bind_front(&Removal::owns, this));
  for (const elf::Model::Symbol& symbol : object.elf.symbols) is_dropped_.push_back(owns(symbol));
}

// Its bytes stay as zeros, so that no data moves.
void Removal::clear_descriptor(const FunctionSymbol& kernel) {
  const std::size_t section = kernel.descriptor_section;
  const std::uint64_t offset = kernel.descriptor_address - object_.address_of(section);
  std::fill_n(&object_.elf.sections[section].content.edit()[offset], kDescriptorSize, 0);
  if (object_.is_linked() || object_.relocations_for(section) == 0) return;
  elf::Model::Section& table = object_.elf.sections[object_.relocations_for(section)];
  std::vector<elf::Relocation> relocations = table.relocations();
  std::erase_if(relocations,
                [&](const auto& one) { return one.offset - offset < kDescriptorSize; });
  table.set_relocations(relocations);
}

const FunctionSymbol* Removal::owner_of(std::uint64_t address) const {
  const auto found = starts_.upper_bound(address);
  return found != starts_.end() && found->second.first <= address ? found->second.second : nullptr;
}

bool Removal::owns(const elf::Model::Symbol& symbol) const {
  return ELF64_ST_TYPE(symbol.entry.st_info) != STT_SECTION &&
         object_.is_loaded(symbol.section()) && owner_of(object_.address_of(symbol)) != nullptr;
}

void Removal::drop_symbols() {
  if (!is_dropped_.empty()) elf::drop_symbols(object_.elf, is_dropped_);
}

}  // namespace unkern::amdgpu
