#include "target/amdgpu/code_object/blank.h"

#include "target/amdgpu/code_object/linker.h"

namespace unkern::amdgpu {
namespace {

Buffer make_metadata(const TargetId& target, unsigned version, const std::vector<Buffer>& entries) {
  Buffer root =
      msgpack::Value(msgpack::empty_map()).with("amdhsa.kernels", msgpack::array(entries));
  root = msgpack::Value(root).with("amdhsa.target",
                                   msgpack::string("amdgcn-amd-amdhsa--" + target.name()));
  return msgpack::Value(root).with(
      "amdhsa.version",
      msgpack::array({msgpack::number(1), msgpack::number(version == 4 ? 1 : 2)}));
}

}  // namespace

CodeObject blank_code_object(const TargetId& target, unsigned version,
                             std::span<const BlankFunction> functions,
                             std::span<const BlankVariable> variables) {
  Unlinked object;
  const std::size_t note = object.add_section(".note", SHT_NOTE, SHF_ALLOC, 4);
  const std::size_t rodata =
      object.add_section(".rodata", SHT_PROGBITS, SHF_ALLOC, kDescriptorSize);
  const std::size_t text =
      object.add_section(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kEntryAlignment);
  const auto define = [&](std::string_view name, unsigned type, std::size_t index,
                          std::uint64_t size, Bytes content) {
    elf::Model::Section& section = object.sections[index];
    const std::uint64_t start = section.size();
    if (!content.empty()) append(section.content.edit(), content);
    section.resize(start + size);
    const auto info = static_cast<std::uint8_t>(ELF64_ST_INFO(STB_GLOBAL, type));
    return object.add_symbol(name, {0, info, STV_PROTECTED, 0, start, size}, index);
  };
  Buffer& code = object.sections[text].content.edit();

  std::vector<Buffer> entries;
  std::deque<std::string> names;
  for (const auto& [name, size, launch] : functions) {
    pad_code(code, launch ? kEntryAlignment : 4);
    const std::uint32_t entry = define(name, STT_FUNC, text, size, Buffer(size, kAbsentCode));
    if (!launch) continue;
    object.relocations.push_back(
        {{object.sections[rodata].size() + kEntryOffsetAt, kRel64, entry, kEntryOffsetAt}, rodata});
    define(names.emplace_back(concat(name, kDescriptorSuffix)), STT_OBJECT, rodata,
           launch->descriptor().size(), launch->descriptor());
    entries.push_back(to_buffer(launch->metadata()));
  }
  end_code(code, *target.processor);
  object.sections[note].content =
      elf::Content(make_note(kMetadataNote, make_metadata(target, version, entries)));

  for (const auto& [name, is_constant, size, alignment, content] : variables) {
    const std::size_t own =
        is_constant ? object.add_section(".rodata", SHT_PROGBITS, SHF_ALLOC, alignment)
        : content.empty()
            ? object.add_section(".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE, alignment)
            : object.add_section(".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, alignment);
    define(name, STT_OBJECT, own, size, content);
  }
  return CodeObject(link(std::move(object), target, version, Linking::kLean));
}

}  // namespace unkern::amdgpu
