// The parts of a code object. Those of the legacy containers are read in src/object/container.

#include <set>

#include "compat/clrx/gpus.h"
#include "object/container/legacy.h"
#include "support/fail.h"
#include "target/amdgpu/code_object/descriptor.h"
#include "target/amdgpu/code_object/metadata.h"

namespace unkern::clrx {
namespace {

using Symbol = elf::Model::Symbol;
using RegionKind = Rocm::Region::Kind;

class RocmReader {
 public:
  explicit RocmReader(Data file)
      : elf_(file), text_(elf_.find(".text")), rodata_(elf_.find(".rodata")) {
    if (!elf_.file_class().is_64_bit())
      fail("ELF header at 0x0: 32-bit code objects are R600's, which is not read");
    parts_.flags = elf_.header.e_flags;
    parts_.has_config_section = elf_.find(".AMDGPU.config") != 0;
    parts_.has_descriptors = elf_.header.e_ident[EI_ABIVERSION] != 0;
    parts_.code = elf_.sections[text_].content.bytes();
    parts_.global_data = elf_.sections[rodata_].content.bytes();
  }

  Rocm read(std::string_view gpu) && {
    const elf::Model::Section& dynamic = elf_.sections[elf_.find(".dynsym")];
    const std::vector<Symbol> dynamic_symbols = elf_.symbols_in(dynamic);
    name_gpu(gpu);
    read_notes();
    read_got(dynamic_symbols);
    read_regions(elf_.symbols.empty() ? dynamic_symbols : elf_.symbols);
    return std::move(parts_);
  }

 private:
  /// None unless the symbol is in that section.
  std::optional<std::uint64_t> offset_in(std::size_t section, const Symbol& symbol) const {
    if (section == 0 || symbol.section() != section) return {};
    return symbol.entry.st_value -
           (elf_.header.e_type == ET_REL ? 0 : elf_.sections[section].header.sh_addr);
  }

  void name_gpu(std::string_view given) {
    if (parts_.has_descriptors && !given.empty()) {
      parts_.gpu = given;
      return;
    }
    auto version = elf::find_isa_version(elf_);
    const gcn::Processor* flagged = gcn::processor_of_mach(parts_.flags & 0xff);
    if (flagged != nullptr && (!version || (version->major == 0 && parts_.has_descriptors))) {
      version = {flagged->major, flagged->minor, flagged->stepping};
      parts_.gpu = flagged->name;
    } else {
      parts_.gpu = version ? gpu_of_version(*version) : given;
    }
    parts_.minor = version ? version->minor : 0;
    parts_.stepping = version ? version->stepping : 0;
  }

  void read_notes() {
    constexpr elf::NoteKind kTargetNote{"AMD", 11};
    for (const elf::Note& note : elf::read_notes(elf_)) {
      if (note.kind == kTargetNote) parts_.target = as_text(note.content);
      if (note.kind != amdgpu::kMetadataNote && note.kind != amdgpu::kTextMetadataNote) continue;
      parts_.metadata = note.content;
      parts_.metadata_is_msgpack = note.kind == amdgpu::kMetadataNote;
    }
  }

  void read_got(std::span<const Symbol> symbols) {
    const Elf64_Shdr& got = elf_.sections[elf_.find(".got")].header;
    const elf::Model::Section& table = elf_.sections[elf_.find(".rela.dyn")];
    for (const elf::Relocation& relocation : table.relocations()) {
      if (relocation.offset - got.sh_addr >= got.sh_size) continue;
      if (relocation.symbol >= symbols.size())
        fail(".rela.dyn: the relocation for ", Hex{relocation.offset}, " has no such symbol");
      const Symbol& symbol = symbols[relocation.symbol];
      parts_.got.push_back({symbol.name, offset_in(rodata_, symbol)});
    }
  }

  std::optional<RegionKind> kind_of(const Symbol& symbol) const {
    const unsigned type = ELF64_ST_TYPE(symbol.entry.st_info);
    if (type == STT_LOOS || (type == STT_FUNC && parts_.has_descriptors))
      return RegionKind::kKernel;
    if (type == STT_FUNC && parts_.has_config_section) return RegionKind::kFunction;
    if (type == STT_OBJECT && ELF64_ST_BIND(symbol.entry.st_info) == STB_GLOBAL)
      return RegionKind::kData;
    return {};
  }

  void read_regions(std::span<const Symbol> symbols) {
    std::unordered_map<std::string_view, std::uint64_t> descriptors;
    std::set<std::uint64_t> starts = {parts_.code.size()};
    for (const Symbol& symbol : symbols) {
      const std::string_view name = symbol.name;
      if (const auto at = offset_in(rodata_, symbol);
          at && parts_.has_descriptors && name.ends_with(amdgpu::kDescriptorSuffix))
        descriptors.emplace(name.substr(0, name.size() - amdgpu::kDescriptorSuffix.size()), *at);
      const auto offset = offset_in(text_, symbol);
      const auto kind = kind_of(symbol);
      if (!offset || !kind) continue;
      if (*offset > parts_.code.size()) fail(printable(name), ": it lies outside .text");
      parts_.regions.push_back({name, *kind, *offset, symbol.entry.st_size});
      starts.insert(*offset);
    }
    for (Rocm::Region& region : parts_.regions) {
      const auto next = starts.upper_bound(region.offset);
      const std::uint64_t room = next == starts.end() ? 0 : *next - region.offset;
      region.size = region.size == 0 ? room : std::min(region.size, room);
      if (const auto found = descriptors.find(region.name); found != descriptors.end())
        region.descriptor = found->second;
    }
  }

  const elf::Model elf_;
  std::size_t text_;
  std::size_t rodata_;
  Rocm parts_;
};

}  // namespace

Container read(Data file, const Provenance& provenance) {
  if (const container::LegacyFormat* format = container::legacy_format_of(file))
    return format->read_parts(file, provenance);
  if (elf::peek_machine(file) != EM_AMDGPU)
    fail("it is no Catalyst, OpenCL 2.0, Gallium or ROCm binary");
  return RocmReader(file).read(provenance.gpu);
}

}  // namespace unkern::clrx
