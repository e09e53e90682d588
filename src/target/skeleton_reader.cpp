#include "target/skeleton_reader.h"

#include <unkern/error.h>

#include "target/amdgpu/listing/keywords.h"
#include "target/amdgpu/listing/legacy_listing.h"
#include "target/amdgpu/listing/reader.h"
#include "target/nvidia/listing/attribute_lines.h"
#include "text/data_reader.h"

namespace unkern::target {
namespace {

template <typename T>
T read_header(LineReader& line, std::span<const HeaderField> fields, T header = {}) {
  line.read_fields({reinterpret_cast<std::uint8_t*>(&header), sizeof header}, fields);
  return header;
}

class SkeletonReader {
 public:
  ir::Skeleton read(std::string_view lines, Faults& faults) && {
    const char* at = lines.data();
    rest_ = lines;
    faults_ = &faults;
    read_lines(at);
    if (!container_) return {at, digest_, std::move(elf_)};
    return {at, digest_, {}, std::move(container_->edit())};
  }

 private:
  struct Postponed {
    std::vector<nvidia::ListedAttribute> attributes;
    std::vector<ir::Relocation> relocations;
    std::vector<Stated<elf::Model::Symbol>> dynamic_symbols;
  };

  // The numbers are what other lines refer to, so they must stay in step.
  static void expect_number(LineReader& line, std::size_t wanted, std::string_view what) {
    const char* at = line.at();
    if (line.number() != wanted)
      blame(at, "this is ", what, " ", wanted, "; they are numbered in order");
  }

  void close_content() { earlier_bytes_ += content_ != nullptr ? content_->bytes().size() : 0; }

  void read_lines(const char* at) {
    while (!rest_.empty() && !is_closed_) {
      const std::string_view line = take_line(rest_);
      if (!line.empty()) faults_->attempt([&] { take(LineReader(line)); });
    }
    if (container_) return;
    faults_->attempt([&] { check_tables(at); });
    if (faults_->list.empty()) faults_->attempt([&] { resolve_symbols(at, *faults_); });
  }

  void read_file_header(LineReader& line) {
    const elf::FileClass file_class(!line.accept(kNarrowFile));
    const Elf64_Half machine = depth_ != 0                     ? line.number(16)
                               : line.accept(amdgpu::kAmdFile) ? EM_AMDGPU
                                                               : EM_CUDA;
    const std::uint8_t mark = file_class.is_64_bit() ? ELFCLASS64 : ELFCLASS32;
    elf_.header = read_header(
        line, kFileFields,
        Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, mark, ELFDATA2LSB},
                   .e_machine = machine,
                   .e_shentsize = static_cast<Elf64_Half>(file_class.size_of<Elf64_Shdr>())});
  }

  // A container may be an ELF file, with more of them in it.
  void read_inner_file(LineReader& line, const char* at, Buffer& bytes) {
    if (depth_ == 2 || (depth_ == 0 && !container_)) blame(at, "no ELF file can stand here");
    SkeletonReader inner;
    inner.rest_ = rest_;
    inner.faults_ = faults_;
    inner.depth_ = depth_ + 1;
    inner.earlier_bytes_ = earlier_bytes_ + bytes.size();
    faults_->attempt([&] { inner.read_file_header(line); });
    inner.read_lines(at);
    rest_ = inner.rest_;
    if (!inner.is_closed_) blame(at, "this lacks its `", amdgpu::kInnerFileEnd, "`");
    try {
      if (faults_->list.empty()) append(bytes, elf::write(std::move(inner.elf_)));
    } catch (const Error& error) {
      blame(at, error.what());
    }
  }

  void take(LineReader line) {
    if (container_) return take_content(line);
    const char* at = line.at();
    if (line.accept(".module")) {
      digest_ = line.digest();
      if (!line.accept(amdgpu::kLegacyFile)) return read_file_header(line);
      content_ = &container_.emplace();
      line.expect_end();
    } else if (depth_ != 0 && line.accept(amdgpu::kInnerFileEnd)) {
      is_closed_ = true;
      line.expect_end();
    } else if (line.accept(".segment")) {
      elf_.segments.push_back(read_header<Elf64_Phdr>(line, kSegmentFields));
    } else if (line.accept(".section")) {
      close_content();
      elf::Model::Section& section = elf_.sections.emplace_back();
      content_ = &section.content;
      expect_number(line, elf_.sections.size() - 1, "section");
      section.name = elf_.keep(line.name());
      section.header = read_header<Elf64_Shdr>(line, kSectionFields);
      section.reserved = section.header.sh_size;
    } else if (line.accept(".gap")) {
      close_content();
      content_ = &elf_.gaps.emplace_back().content;
      elf_.gaps.back().offset = line.number();
      line.expect_end();
    } else if (content_ == nullptr) {
      blame(at, "expected `.segment` or `.section`");
    } else {
      take_content(line);
    }
  }

  void take_content(LineReader& line) {
    const char* at = line.at();
    const bool in_section = !elf_.sections.empty() && content_ == &elf_.sections.back().content;
    const elf::Model::Section* section = in_section ? &elf_.sections.back() : nullptr;
    const std::uint32_t type = in_section ? section->header.sh_type : SHT_PROGBITS;
    const auto require = [&](bool condition) {
      if (!condition) blame(at, "this line has no place in a section of this type");
    };
    if (line.accept(".symbol")) {
      require(type == SHT_SYMTAB || type == SHT_DYNSYM);
      auto* dynamic =
          type == SHT_DYNSYM ? &postponed_[elf_.sections.size() - 1].dynamic_symbols : nullptr;
      elf::Model::Symbol& symbol =
          dynamic ? dynamic->emplace_back(Stated<elf::Model::Symbol>{{}, at}).value
                  : elf_.symbols.emplace_back();
      expect_number(line, (dynamic ? dynamic->size() : elf_.symbols.size()) - 1, "symbol");
      symbol.name = elf_.keep(line.name());
      const auto fields = read_header<SymbolEntry>(line, kSymbolFields);
      symbol.entry = fields.entry;
      symbol.large_section = fields.large_section;
    } else if (line.accept(".reloc")) {
      require(type == SHT_REL || type == SHT_RELA);
      const std::uint64_t offset = line.number();
      line.expect(',');
      const ir::Relocation& listed = postponed_[elf_.sections.size() - 1].relocations.emplace_back(
          read_relocation(line, offset, is_amd() ? amdgpu::kRelocations : nvidia::kRelocations));
      line.expect_end();
      require(!listed.addend || type == SHT_RELA);
    } else if (line.accept(".attribute")) {
      require(!is_amd() && (type == nvidia::kInfoSection || type == nvidia::kCompatSection));
      nvidia::ListedAttribute listed = nvidia::read_attribute(line);
      // A function's record with no value takes it from the kernel's own lines.
      const bool lacks_value = listed.id == nvidia::kRegisterCount ||
                               listed.id == nvidia::kFrameSize ||
                               listed.id == nvidia::kMinStackSize;
      if (lacks_value && listed.symbols.size() == 1)
        listed.value.resize(std::max(listed.value.size(), sizeof(nvidia::SymbolValue)));
      postponed_[elf_.sections.size() - 1].attributes.push_back(std::move(listed));
    } else {
      Buffer& bytes = content_->edit();
      if (earlier_bytes_ + bytes.size() > elf::kLargestImage)
        blame(at, "the image would be larger than ", elf::kLargestImage, " bytes");
      if (!read_data(line, bytes, elf::kLargestImage - earlier_bytes_) &&
          !(is_amd() && read_amd_content(line, bytes)))
        blame(at, "expected a section's content, or the next section");
      require(!in_section || (section->has_bytes() && !section->has_relocations() &&
                              elf_.symbol_section() + 1 != elf_.sections.size()));
    }
  }

  bool is_amd() const { return elf_.header.e_machine != EM_CUDA; }

  bool read_amd_content(LineReader& line, Buffer& bytes) {
    if (const char* at = line.at(); line.accept(amdgpu::kInnerFile)) {
      read_inner_file(line, at, bytes);
    } else if (line.accept(".code")) {
      bytes.resize(
          bytes.size() + line.unsigned_number(elf::kLargestImage - earlier_bytes_ - bytes.size()),
          amdgpu::kAbsentCode);
    } else if (const auto note = amdgpu::read_metadata_note(line, rest_)) {
      append(bytes, *note);
    } else {
      return false;
    }
    line.expect_end();
    return true;
  }

  void check_tables(const char* at) const {
    if (elf_.sections.empty() || elf_.names_section() >= elf_.sections.size())
      blame(at, "the module lacks its table of section names");
    const std::uint64_t stated =
        elf_.header.e_shnum != 0 ? elf_.header.e_shnum : elf_.sections[0].header.sh_size;
    if (elf_.sections.size() < stated) {
      blame(at, "this module has ", stated, " sections, and the listing only ",
            elf_.sections.size(), "; it may have been cut off");
    }
    if (depth_ == 0) check_variables(at);
  }

  // The sections that belong to a kernel get their content from its lines.
  void check_variables(const char* at) const {
    for (const elf::Model::Symbol& symbol : elf_.symbols) {
      if (symbol.section() >= elf_.sections.size()) continue;
      const elf::Model::Section& section = elf_.sections[symbol.section()];
      const Elf64_Shdr& header = section.header;
      const std::uint64_t end = symbol.entry.st_value - header.sh_addr + symbol.entry.st_size;
      if (header.sh_info == 0 && (header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
          symbol.entry.st_size != 0 && section.size() < end && end <= header.sh_size) {
        blame(at, "section ", symbol.section(), " has ", section.size(),
              " bytes in this listing, and ", quote_name(symbol.name), " ends at ", end);
      }
    }
  }

  void resolve_symbols(const char* at, Faults& faults) {
    try {
      for (const auto& [index, lines] : postponed_) add_dynamic_symbols(index, lines);
      if (depth_ != 0) return fill_all(amdgpu::PlainImage(std::move(elf_)), faults);
      is_amd() ? fill_all(amdgpu::CodeObject(std::move(elf_)), faults)
               : fill_all(nvidia::EditableCubin(std::move(elf_), 0), faults);
    } catch (const Error& error) {
      blame(at, error.what());
    }
  }

  // The hash tables are made for these names, so none can be added.
  void add_dynamic_symbols(std::size_t index, const Postponed& lines) {
    elf::Model::Section& table = elf_.sections[index];
    if (lines.dynamic_symbols.empty()) return;
    const std::size_t link = table.header.sh_link < elf_.sections.size() ? table.header.sh_link : 0;
    const elf::StringIndex names(link != index ? elf_.sections[link].content.bytes() : Bytes());
    for (auto [symbol, at] : lines.dynamic_symbols) {
      if (symbol.entry.st_name == 0) symbol.entry.st_name = names.find(symbol.name);
      if (symbol.entry.st_name == 0 && !symbol.name.empty())
        blame(at, "a dynamic symbol cannot be renamed");
      elf_.file_class().append(table.content.edit(), symbol.entry, symbol.name);
    }
  }

  template <typename Image>
  void fill_all(Image image, Faults& faults) {
    for (const auto& [index, lines] : postponed_) {
      faults.attempt([&, &section = image.elf.sections[index], &own = lines] {
        if constexpr (std::same_as<Image, nvidia::EditableCubin>) {
          for (const nvidia::ListedAttribute& attribute : own.attributes)
            nvidia::append_resolved(section.content.edit(), image, attribute);
        }
        if (section.has_relocations())
          fill(Symbols(image).for_relocations_in(section), section, own);
      });
    }
    elf_ = std::move(image.elf);
  }

  static void fill(const Symbols& symbols, elf::Model::Section& section, const Postponed& lines) {
    std::vector<elf::Relocation> relocations;
    relocations.reserve(lines.relocations.size());
    for (const ir::Relocation& relocation : lines.relocations)
      relocations.push_back(resolve(symbols, relocation));
    section.set_relocations(relocations);
  }

  std::string_view rest_;
  Faults* faults_ = nullptr;
  unsigned depth_ = 0;  // of an inner file
  bool is_closed_ = false;
  std::optional<elf::Content> container_;
  elf::Model elf_;
  std::uint64_t digest_ = 0;
  elf::Content* content_ = nullptr;             // of the last section or gap
  std::uint64_t earlier_bytes_ = 0;             // of those before it
  std::map<std::size_t, Postponed> postponed_;  // by section, until the symbols are known
};

}  // namespace

ir::Skeleton read_skeleton(std::string_view lines, Faults& faults) {
  return SkeletonReader().read(lines, faults);
}

void check_last_section(const ir::Skeleton& skeleton) {
  const elf::Model& elf = skeleton.elf;
  if (elf.sections.empty()) return;
  const elf::Model::Section& last = elf.sections.back();
  const std::uint64_t size = elf.symbol_section() + 1 == elf.sections.size()
                                 ? elf.symbols.size() * last.header.sh_entsize
                                 : last.size();
  if (size >= last.header.sh_size) return;
  throw Fault{skeleton.at,
              concat("the last section has ", size, " of its ", last.header.sh_size,
                     " bytes, so the listing seems to have been cut off"),
              {"get the whole of it; or, if it is whole, close it with an `.end` line"}};
}

}  // namespace unkern::target
