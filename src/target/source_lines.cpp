#include "target/source_lines.h"

#include "support/fail.h"
#include "target/amdgpu/code_object/relocation_types.h"
#include "target/amdgpu/module.h"
#include "target/nvidia/cubin/relocation_types.h"
#include "target/nvidia/module.h"

namespace unkern::target {
namespace {

std::pair<std::size_t, std::uint64_t> place_of(const dwarf::LineRow& row) {
  return {row.place.unit, row.place.offset};
}

}  // namespace

SourceLines::SourceLines(Module module) : module_(std::move(module)) {
  const amdgpu::CodeObject* object = amdgpu::find_object(module_);
  if (!object && module_.image().kind != ImageKind::kCubin) return;
  elf::Model elf(module_.bytes());
  if (elf.find(".debug_line") == 0) return;
  const dwarf::Conventions conventions{
      object ? amdgpu::address_size : [](std::uint32_t type) { return nvidia::address_size(type); },
      [](std::size_t section) { return std::optional(section); }, object && object->is_linked()};
  dwarf::Section section(elf, elf.find(".debug_line"), conventions);
  const Bytes strings = elf.sections[elf.find(".debug_line_str")].content.bytes();
  rows_ = within([] { return ".debug_line"; }, [&] { return dwarf::read_lines(section, strings); });
  // Where one sequence ends and another starts, the end comes first.
  std::ranges::stable_sort(
      rows_, {}, [](const dwarf::LineRow& row) { return std::pair(place_of(row), !row.is_end); });
}

std::string SourceLines::at(const Kernel& kernel, std::uint64_t offset) const {
  if (rows_.empty()) return "";
  std::size_t unit = 0;
  if (const amdgpu::CodeObject* object = amdgpu::find_object(module_)) {
    const amdgpu::FunctionSymbol& function = object->functions[kernel.number - 1];
    unit = object->is_linked() ? 0 : function.section;
    offset += function.address - (object->is_linked() ? 0 : object->address_of(unit));
  } else {
    unit = nvidia::parts_of(module_).cubin.kernels[kernel.number - 1].text;
  }
  const auto next = std::ranges::upper_bound(rows_, std::pair(unit, offset), {}, place_of);
  if (next == rows_.begin() || next[-1].place.unit != unit || next[-1].is_end || next[-1].line == 0)
    return "";
  return concat(printable(next[-1].file), ":", next[-1].line);
}

}  // namespace unkern::target
