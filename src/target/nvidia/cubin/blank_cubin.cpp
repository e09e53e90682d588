#include "target/nvidia/cubin/blank_cubin.h"

#include "object/elf/notes.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/cubin/resources.h"

namespace unkern::nvidia {
namespace {

constexpr std::uint8_t kOsAbi = 0x41;
constexpr std::uint16_t kToolkitVersion = 130;
constexpr std::uint64_t kToolNoteFlag = 0x2000000;
constexpr std::uint64_t kTargetNoteFlag = 0x1000000;

// CUDA 13 dropped what came before this, so those cubins are laid out as CUDA 11.8 has them.
constexpr unsigned kFirstSmWithNotes = 75;
constexpr std::uint8_t kOldOsAbi = 0x33;
constexpr std::uint16_t kOldToolkitVersion = 118;

// The top byte of the flags is the index of .note.nv.cuinfo, and cuobjdump checks it from sm_90.
// Before that it does not, and the byte stays what it was, so that listings keep their bytes.
constexpr std::uint32_t target_note_index(unsigned sm) { return sm >= 90 ? 5 : 6; }

constexpr elf::NoteKind kToolNote{"NVIDIA Corp", 2000};
constexpr elf::NoteKind kTargetNote{"NVIDIA Corp", 1000};

template <typename T>
Buffer buffer_of(std::initializer_list<T> values) {
  return to_buffer(bytes_of_all(std::span(values)));
}

// A version, then where the names of the file, the tool, its release, build and options start.
Buffer tool_note() {
  Buffer description = buffer_of<std::uint32_t>({2, 0, 1, 0, 0, 0});
  append(description, bytes_of("\0unkern"));
  return elf::make_note(kToolNote, description);
}

// What ptxas puts in .nv.compat for plain code.
Buffer compatibility(bool arch_specific) {
  Buffer records;
  const auto add = [&](Format format, std::uint8_t id, std::uint16_t value) {
    append_attribute(records, {format, id, bytes_of(value)});
  };
  add(Format::kByte, kArchSpecificTarget, arch_specific ? 1 : 0);
  add(Format::kByte, 0x02, 1);
  add(Format::kByte, 0x05, 5);
  add(Format::kHalf, 0x07, 0x101);
  add(Format::kByte, 0x03, 0);
  add(Format::kByte, 0x06, 1);
  return records;
}

/// Parts get their order from made-up offsets, one after another; the writer then packs them.
class Builder {
 public:
  explicit Builder(unsigned sm) {
    elf_.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT, kOsAbi, kLastOldAbiVersion + 1},
                   .e_type = ET_EXEC,
                   .e_machine = EM_CUDA,
                   .e_version = EV_CURRENT,
                   .e_flags = target_note_index(sm) << 24 | sm << 8 | (sm >= 100 ? 2 : 4),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shstrndx = 1};
    if (sm < kFirstSmWithNotes) {
      constexpr std::uint32_t kUnifiedTexturesAnd64Bits = 0x500;
      elf_.header.e_ident[EI_OSABI] = kOldOsAbi;
      elf_.header.e_ident[EI_ABIVERSION] = kLastOldAbiVersion;
      elf_.header.e_version = kOldToolkitVersion;
      elf_.header.e_flags = sm << 16 | kUnifiedTexturesAnd64Bits | sm;
    }
    elf_.sections.emplace_back();
    elf_.symbols.emplace_back();
  }

  std::uint32_t next_section() const { return elf_.sections.size(); }
  std::uint32_t next_symbol() const { return elf_.symbols.size(); }
  std::uint64_t end() const { return end_; }

  std::uint32_t add(std::string name, Elf64_Shdr header, Buffer content = {}) {
    header.sh_offset = end_++;
    header.sh_size = 1;
    elf_.sections.push_back({elf_.keep(std::move(name)), header, elf::Content(std::move(content))});
    return next_section() - 1;
  }

  void add_symbol(std::string_view name, Elf64_Sym entry, std::size_t section) {
    elf_.symbols.push_back(
        {name.empty() ? elf_.sections[section].name : elf_.keep(std::string(name)), entry});
    elf_.symbols.back().set_section(section);
  }

  /// Loads what was added since `start`.
  void add_segment(std::uint32_t flags, std::uint64_t start) {
    elf_.segments.push_back({PT_LOAD, flags, start, 0, 0, end_ - start, end_ - start, 8});
  }

  elf::Model finish() && {
    Elf64_Ehdr& header = elf_.header;
    header.e_shnum = 1;
    header.e_shoff = end_;
    header.e_phoff = end_ + sizeof(Elf64_Shdr);
    header.e_phnum = 1;
    Elf64_Phdr table{PT_LOAD, PF_R, header.e_phoff, 0, 0, sizeof table, sizeof table, 8};
    elf_.segments.insert(elf_.segments.begin(), 2, table);
    elf_.segments[0].p_type = PT_PHDR;
    elf_.sections[elf_.symbol_section()].header.sh_info = next_symbol();
    return std::move(elf_);
  }

 private:
  elf::Model elf_;
  std::uint64_t end_ = sizeof(Elf64_Ehdr);
};

constexpr Elf64_Sym kOfSection{.st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION)};

void add_module_sections(Builder& file, std::string_view arch, const Elf64_Shdr& info) {
  const auto sm = static_cast<std::uint16_t>(sass::sm_number(arch));
  const auto tool =
      file.add(".note.nv.tkinfo",
               {.sh_type = SHT_NOTE, .sh_flags = kToolNoteFlag, .sh_addralign = 4}, tool_note());
  const bool has_compat = sm >= 90;
  const auto target =
      file.add(".note.nv.cuinfo",
               {.sh_type = SHT_NOTE,
                .sh_flags = kTargetNoteFlag | (has_compat ? SHF_INFO_LINK : 0),
                .sh_link = tool,
                .sh_info = has_compat ? file.next_section() + 2 : 0,
                .sh_addralign = 4},
               elf::make_note(kTargetNote, buffer_of<std::uint16_t>({2, sm, kToolkitVersion, 0})));
  file.add(".nv.info", info);
  if (has_compat)
    file.add(".nv.compat", {.sh_type = kCompatSection, .sh_addralign = 4},
             compatibility(arch.ends_with('a')));
  const auto calls = file.add(
      ".nv.callgraph",
      {.sh_type = kCallGraphSection, .sh_link = info.sh_link, .sh_addralign = 4, .sh_entsize = 8},
      buffer_of<std::int32_t>({0, -1, 0, -2, 0, -3, 0, -4}));
  for (const std::uint32_t section : {tool, target, calls})
    file.add_symbol("", kOfSection, section);
}

}  // namespace

// Most of it works around faults of the hardware.
Buffer usual_attributes(unsigned sm, bool is_entry) {
  Buffer records;
  const auto add = [&](Format format, std::uint8_t id, auto value) {
    append_attribute(records, {format, id, bytes_of(value)});
  };
  const bool is_old = sm < kFirstSmWithNotes;
  add(Format::kSized, 0x37, std::uint32_t{is_old ? kOldToolkitVersion : kToolkitVersion});
  if (sm >= 50 && sm < 70) add(Format::kNoValue, 0x30, std::uint16_t{0});
  if (sm >= 50 && sm < 70) add(Format::kNoValue, 0x2a, std::uint16_t{0});
  if (sm >= 80 && sm < 89) add(Format::kNoValue, 0x35, std::uint16_t{0});
  if (sm >= 90) add(Format::kHalf, 0x50, std::uint16_t{0});
  if (is_entry)
    add(Format::kHalf, kRegisterLimit,
        static_cast<std::uint16_t>(sass::generation_of(sm).most_registers));
  if (!is_old) add(Format::kHalf, 0x5f, static_cast<std::uint16_t>(sm >= 90 ? 0x101 : 0));
  if (sm >= 100) add(Format::kByte, 0x4a, std::uint16_t{0});
  if (sm >= 70 && sm <= 75) add(Format::kSized, 0x36, std::uint32_t{1});
  if (sm == 87) add(Format::kSized, 0x36, std::uint32_t{2});
  if (sm >= 90) add(Format::kSized, 0x36, std::uint32_t{sm < 120 ? 8U : 0U});
  return records;
}

EditableCubin blank_cubin(std::string_view arch, std::span<const std::string> kernel_names) {
  const auto sm = static_cast<std::uint16_t>(sass::sm_number(arch));
  if (sm == 0 || sm > 255) fail("a cubin cannot be made for ", printable(arch));
  const auto count = static_cast<std::uint32_t>(kernel_names.size());
  if (5 * kernel_names.size() >= SHN_LORESERVE)
    fail(count, " kernels are too many for a new cubin");

  Builder file(sm);
  file.add(".shstrtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, {0});
  const auto strings = file.add(".strtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, {0});
  const auto symbols = file.add(".symtab", {.sh_type = SHT_SYMTAB,
                                            .sh_link = strings,
                                            .sh_addralign = 8,
                                            .sh_entsize = sizeof(Elf64_Sym)});
  const Elf64_Shdr info{.sh_type = kInfoSection, .sh_link = symbols, .sh_addralign = 4};
  if (sm < kFirstSmWithNotes) {
    file.add(".nv.info", info);
  } else {
    add_module_sections(file, arch, info);
  }

  const std::uint32_t first_text = file.next_section() + 2 * count;
  for (std::uint32_t i = 0; i < count; ++i) {
    file.add(concat(".nv.info.", kernel_names[i]),
             {.sh_type = kInfoSection,
              .sh_flags = SHF_INFO_LINK,
              .sh_link = symbols,
              .sh_info = first_text + i,
              .sh_addralign = 4},
             usual_attributes(sm, /*is_entry=*/true));
  }
  const std::uint64_t start = file.end();
  for (std::uint32_t i = 0; i < count; ++i) {
    const auto bank = file.add(concat(kBankPrefix, "0.", kernel_names[i]),
                               {.sh_type = SHT_PROGBITS,
                                .sh_flags = SHF_ALLOC | SHF_INFO_LINK,
                                .sh_info = first_text + i,
                                .sh_addralign = 4},
                               Buffer(parameter_base(sm)));
    file.add_symbol("", kOfSection, bank);
  }
  for (const std::string& name : kernel_names) {
    const auto text =
        file.add(concat(kTextPrefix, name),
                 {.sh_type = SHT_PROGBITS,
                  .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                  .sh_link = symbols,
                  .sh_info = (sm < 90 ? 1U << kSymbolBits : 0) | (file.next_symbol() + 1),
                  .sh_addralign = kCodeAlignment});
    file.add_symbol("", kOfSection, text);
    file.add_symbol(
        name,
        {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_other = kEntrySymbol, .st_size = 1},
        text);
  }
  file.add_segment(PF_R | PF_X, start);

  EditableCubin cubin(std::move(file).finish(), sm);
  FunctionRecords records(cubin);
  for (const KernelSections& kernel : cubin.kernels) {
    for (const InfoId id : {kRegisterCount, kFrameSize, kMinStackSize})
      records.add(kernel.symbol, id, 0);
  }
  return cubin;
}

Buffer cubin_of_words(std::string_view arch, std::span<const isa::Word> words,
                      std::size_t per_kernel) {
  std::vector<std::string> names;
  while (names.size() * per_kernel < words.size()) names.push_back(concat("k", names.size()));
  EditableCubin cubin = blank_cubin(arch, names);
  FunctionRecords records(cubin);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto rest = words.subspan(i * per_kernel);
    const auto share = rest.first(std::min(rest.size(), per_kernel));
    std::vector<isa::Word> own(share.begin(), share.end());
    own.push_back(cubin.generation().exit);
    Buffer& code = cubin.elf.sections[cubin.kernels[i].text].content.edit();
    code = cubin.generation().layout.pack(own);
    cubin.elf.symbols[cubin.kernels[i].symbol].entry.st_size = code.size();
    records.set(i, kRegisterCount, std::min(248U, cubin.generation().most_registers));
  }
  return elf::write(std::move(cubin.elf));
}

}  // namespace unkern::nvidia
