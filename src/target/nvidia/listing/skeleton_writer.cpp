#include "target/nvidia/listing/skeleton_writer.h"

#include <algorithm>

#include "support/text.h"
#include "target/nvidia/listing/attribute_lines.h"
#include "target/nvidia/module.h"
#include "text/skeleton_writer.h"

namespace unkern::nvidia {
namespace {

using Section = elf::Model::Section;

class SkeletonWriter {
 public:
  SkeletonWriter(const Module& module, TextBuffer& out)
      : module_(module),
        cubin_(parts_of(module).cubin),
        elf_(cubin_.elf),
        out_(out),
        in_kernel_(elf_.sections.size()) {
    for (const KernelSections& own : cubin_.kernels) {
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
    write_elf_skeleton(
        module_.bytes(), "", cubin_, [&](std::size_t index) { return put_content(index); }, out_);
  }

 private:
  bool put_content(std::size_t index) {
    const Section& section = elf_.sections[index];
    const std::uint32_t type = section.header.sh_type;
    if (in_kernel_[index]) return true;
    if (type == kInfoSection || type == kCompatSection) {
      put_attributes(section);
    } else if (section.name.starts_with(".nv_debug_ptx_txt")) {
      put_strings(section.content.bytes(), out_);
    } else if (section.name == ".nv.callgraph") {
      put_words(section.content.bytes(), out_);
    } else {
      return false;
    }
    return true;
  }

  // Whether the record says what a kernel's `.registers`, `.frame` or `.stack` line says, and
  // nothing depends on the old value: callers follow a change in a device function, and a stack its
  // frame.
  bool repeats_directive(const Attribute& attribute) const {
    if (attribute.value.size() != sizeof(SymbolValue)) return false;
    const auto [symbol, value] = attribute.as<SymbolValue>();
    const auto index = symbol < elf_.symbols.size()
                           ? cubin_.kernel_in(elf_.symbols[symbol].section())
                           : std::nullopt;
    if (!index || cubin_.kernels[*index].symbol != symbol) return false;
    const Kernel& kernel = module_.kernels()[*index];
    if (!cubin_.is_entry(*index) ||
        kernel.stack_size.value_or(kernel.frame_size) != kernel.frame_size)
      return false;
    const std::uint32_t in_header =
        elf_.sections[cubin_.kernels[*index].text].header.sh_info >> kSymbolBits;
    return (attribute.id == kRegisterCount && value == kernel.registers &&
            (in_header == 0 || in_header == value)) ||
           (attribute.id == kFrameSize && value == kernel.frame_size) ||
           (attribute.id == kMinStackSize && value == kernel.stack_size.value_or(kUnboundedStack));
  }

  void put_attributes(const Section& section) {
    const bool is_info = section.header.sh_type == kInfoSection;
    const auto text = [&](const Cell& cell) {
      return concat("symbol(", symbol_text(cubin_, cell.value), ")");
    };
    for_each_attribute(section.content.bytes(), section.name, [&](const Attribute& attribute) {
      auto cells = is_info ? cells_of(attribute, {}) : std::nullopt;
      if (cells && section.name == ".nv.info" && repeats_directive(attribute)) cells->pop_back();
      out_.append("    ");
      put_attribute(is_info ? attribute_name(attribute.id) : "", attribute, cells, text, out_);
    });
  }

  const Module& module_;
  const EditableCubin& cubin_;
  const elf::Model& elf_;
  TextBuffer& out_;
  std::vector<bool> in_kernel_;  // the sections whose content a kernel's lines give
};

}  // namespace

void write_skeleton(const Module& module, TextBuffer& out) { SkeletonWriter(module, out).write(); }

}  // namespace unkern::nvidia
