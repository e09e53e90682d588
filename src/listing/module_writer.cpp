#include "listing/module_writer.h"

#include <algorithm>

#include "base/digest.h"
#include "base/fail.h"
#include "base/text.h"
#include "listing/data_writer.h"
#include "listing/header_fields.h"
#include "model/impl.h"

namespace unkern::listing {
namespace {

using base::Hex;
using base::put;
using Section = elf::Model::Section;

// Those that are zero are left out.
void put_fields(Bytes header, std::span<const HeaderField> fields, TextBuffer& out) {
  for (const HeaderField& field : fields) {
    std::uint64_t value = 0;
    std::ranges::copy(header.subspan(field.first_bit / 8, (field.bits + 7) / 8),
                      reinterpret_cast<std::uint8_t*>(&value));
    value = value >> field.first_bit % 8 & ~std::uint64_t{0} >> (64 - field.bits);
    if (value == 0) continue;
    put(out, " ", field.name, "=");
    if (const auto named = std::ranges::find(field.names, value, &NamedValue::value);
        named != field.names.end()) {
      out.append(named->name);
    } else {
      field.hex ? put(out, Hex{value}) : put(out, value);
    }
  }
  out.append("\n");
}

class SkeletonWriter {
 public:
  SkeletonWriter(const Module& module, TextBuffer& out)
      : module_(module),
        cubin_(module.impl().parts().cubin),
        elf_(cubin_.elf),
        out_(out),
        in_kernel_(elf_.sections.size()) {
    for (const nvidia::KernelSections& own : cubin_.kernels) {
      for (const std::size_t section : {own.text, own.info, own.own_bank})
        in_kernel_[section] = true;
      for (const std::size_t section : {own.rel, own.rela}) {
        in_kernel_[section] =
            section == 0 || std::ranges::is_sorted(elf_.sections[section].relocations(),
                                                   std::greater{}, &elf::Relocation::offset);
      }
    }
  }

  void write() {
    check_layout();
    put(out_, ".module ", base::digest_text(module_.bytes()));
    if (!cubin_.elf.file_class().is_64_bit()) put(out_, " ", kNarrowFile);
    put_fields(base::bytes_of(elf_.header), kFileFields, out_);
    for (const Elf64_Phdr& segment : elf_.segments) {
      out_.append(".segment");
      put_fields(base::bytes_of(segment), kSegmentFields, out_);
    }
    const elf::StringIndex names(elf_.sections[elf_.names_section()].content.bytes());
    for (std::size_t i = 0; i < elf_.sections.size(); ++i) {
      const Section& section = elf_.sections[i];
      Elf64_Shdr header = section.header;
      header.sh_name = header.sh_name == names.find(section.name) ? 0 : header.sh_name;
      put(out_, ".section ", i, " ", base::quote_name(section.name));
      put_fields(base::bytes_of(header), kSectionFields, out_);
      if (!in_kernel_[i]) put_content(i, section);
    }
    for (const auto& [offset, content] : elf_.gaps) {
      put(out_, ".gap ", Hex{offset}, "\n");
      put_bytes(content.bytes(), out_);
    }
  }

 private:
  // Parts that overlap, or lie outside the file, would come back in other places.
  void check_layout() const {
    const Bytes original = module_.bytes();
    const Buffer again = elf::write(elf::Model(original));
    if (std::ranges::equal(original, again)) return;
    base::fail("ELF at ",
               Hex{static_cast<std::uint64_t>(std::ranges::mismatch(original, again).in1 -
                                              original.begin())},
               ": the headers contradict the layout, so a listing could not give this image back");
  }

  void put_content(std::size_t index, const Section& section) {
    const Bytes bytes = section.content.bytes();
    const std::uint32_t type = section.header.sh_type;
    if (index == elf_.large_index_section()) return;
    if (index == elf_.symbol_section()) return put_symbols(section);
    if (section.has_relocations()) return put_relocations(section);
    if (type == nvidia::kInfoSection || type == nvidia::kCompatSection)
      return put_attributes(section);
    if (type == SHT_STRTAB || section.name == ".debug_str" ||
        section.name.starts_with(".nv_debug_ptx_txt")) {
      return put_strings(bytes, out_);
    }
    const bool is_data =
        (section.header.sh_flags & SHF_ALLOC) != 0 || section.name == ".nv.callgraph";
    is_data ? put_words(bytes, out_) : put_bytes(bytes, out_);
  }

  void put_symbols(const Section& table) {
    const elf::StringIndex names(elf_.sections[table.header.sh_link].content.bytes());
    for (std::size_t i = 0; i < elf_.symbols.size(); ++i) {
      const auto& [name, entry, large_section] = elf_.symbols[i];
      SymbolEntry fields{entry, large_section};
      if (entry.st_name == names.find(name)) fields.entry.st_name = 0;
      put(out_, "    .symbol ", i, " ", base::quote_name(name));
      put_fields(base::bytes_of(fields), kSymbolFields, out_);
    }
  }

  void put_relocations(const Section& section) {
    for (const elf::Relocation& relocation : section.relocations()) {
      put(out_, "    .reloc ", Hex{relocation.offset}, ", ", relocation_type_text(relocation.type),
          ", ", symbol_text(cubin_, relocation.symbol));
      if (section.header.sh_type == SHT_RELA) put(out_, ", ", signed_hex(relocation.addend));
      out_.append("\n");
    }
  }

  // Whether the record says what a kernel's `.registers`, `.frame` or `.stack` line says, and
  // nothing depends on the old value: callers follow a change in a device function, and a stack its
  // frame.
  bool repeats_directive(const nvidia::Attribute& attribute) const {
    if (attribute.value.size() != sizeof(nvidia::SymbolValue)) return false;
    const auto [symbol, value] = attribute.as<nvidia::SymbolValue>();
    const auto index = symbol < elf_.symbols.size()
                           ? cubin_.kernel_in(elf_.symbols[symbol].section())
                           : std::nullopt;
    if (!index || cubin_.kernels[*index].symbol != symbol) return false;
    const Kernel& kernel = module_.kernels()[*index];
    if (!cubin_.is_entry(*index) ||
        kernel.stack_size.value_or(kernel.frame_size) != kernel.frame_size)
      return false;
    const std::uint32_t in_header =
        elf_.sections[cubin_.kernels[*index].text].header.sh_info >> nvidia::kSymbolBits;
    return (attribute.id == nvidia::kRegisterCount && value == kernel.registers &&
            (in_header == 0 || in_header == value)) ||
           (attribute.id == nvidia::kFrameSize && value == kernel.frame_size) ||
           (attribute.id == nvidia::kMinStackSize &&
            value == kernel.stack_size.value_or(nvidia::kUnboundedStack));
  }

  void put_attributes(const Section& section) {
    const bool is_info = section.header.sh_type == nvidia::kInfoSection;
    const auto text = [&](const nvidia::Cell& cell) {
      return base::concat("symbol(", symbol_text(cubin_, cell.value), ")");
    };
    nvidia::for_each_attribute(
        section.content.bytes(), section.name, [&](const nvidia::Attribute& attribute) {
          auto cells = is_info ? nvidia::cells_of(attribute, {}) : std::nullopt;
          if (cells && section.name == ".nv.info" && repeats_directive(attribute))
            cells->pop_back();
          out_.append("    ");
          put_attribute(is_info ? nvidia::attribute_name(attribute.id) : "", attribute, cells, text,
                        out_);
        });
  }

  const Module& module_;
  const nvidia::EditableCubin& cubin_;
  const elf::Model& elf_;
  TextBuffer& out_;
  std::vector<bool> in_kernel_;  // the sections whose content a kernel's lines give
};

}  // namespace

void write_skeleton(const Module& module, TextBuffer& out) { SkeletonWriter(module, out).write(); }

}  // namespace unkern::listing
