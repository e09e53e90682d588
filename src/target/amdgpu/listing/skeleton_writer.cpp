#include "text/skeleton_writer.h"
#include "target/amdgpu/code_object/yaml.h"
#include "target/amdgpu/listing/keywords.h"
#include "target/amdgpu/listing/writer.h"
#include "target/amdgpu/module.h"

namespace unkern::amdgpu {
namespace {

// It is taken much as it stands, so it must hold nothing that a listing gives a meaning to.
bool write_text_metadata(std::string_view text, TextBuffer& out) {
  const auto is_plain = [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); };
  const auto holds = [&](std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (!text.ends_with('\n') || !std::ranges::all_of(text, is_plain) || holds("//") || holds("/*"))
    return false;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    if (line.starts_with('.') && line != "...") return false;
  }
  const std::string tidy = tidy_yaml(text);
  const bool is_padded = tidy != text;
  if (text_metadata(tidy, is_padded) != text) return false;
  put(out, kTextMetadataBlock.begin);
  if (is_padded) put(out, " ", kPaddedKeys);
  put(out, "\n", tidy, kTextMetadataBlock.end, "\n");
  return true;
}

void put_notes(const elf::Model& elf, std::size_t section, TextBuffer& out) {
  for (const Note& note : read_notes(elf, section)) {
    const Bytes whole = elf.sections[section].content.bytes().subspan(note.offset, note.size);
    bool is_written = false;
    if (note.kind == kTextMetadataNote) {
      is_written = std::ranges::equal(whole, make_note(note.kind, note.content)) &&
                   write_text_metadata(as_text(note.content), out);
    } else if (note.kind == kMetadataNote) {
      const msgpack::Value root(note.content);
      is_written = std::ranges::equal(whole, make_note(note.kind, root.bytes())) &&
                   write_metadata(root, out);
    }
    if (!is_written) put_words(whole, out);
  }
}

void put_padding_and_data(Bytes bytes, TextBuffer& out) {
  const auto put_padding = [&](std::size_t size) {
    if (size == 0) return;
    put(out, "    .fill ", size / 4, ", 4, ", Hex{read_at<std::uint32_t>(bytes, 0, "padding")},
        "\n");
    bytes = bytes.subspan(size);
  };
  while (const std::size_t size = padding_size(bytes)) put_padding(size);
  put_words(bytes, out);
}

void put_around_code(const CodeObject& object, std::size_t section, TextBuffer& out) {
  const Bytes bytes = object.elf.sections[section].content.bytes();
  std::uint64_t end = 0;
  for (const Extent& stretch : object.between_functions(section)) {
    if (stretch.offset != end) put(out, "    .code ", stretch.offset - end, "\n");
    put_padding_and_data(bytes.subspan(stretch.offset, stretch.size), out);
    end = stretch.end();
  }
}

// Those in functions stand in their lines, which are all it takes if the table is in order.
bool put_other_relocations(const CodeObject& object, std::size_t index, TextBuffer& out) {
  const elf::Model::Section& table = object.elf.sections[index];
  const std::size_t section = table.header.sh_info;
  const std::vector<elf::Relocation> relocations = table.relocations();
  if (object.relocations_for(section) != index || !object.is_loaded(section) ||
      !std::ranges::is_sorted(relocations, {}, &elf::Relocation::offset))
    return false;
  for (const elf::Relocation& relocation : relocations) {
    if (object.function_at(object.address_of(section) + relocation.offset) == nullptr)
      put_relocation(object, relocation, table.header.sh_type == SHT_RELA, out);
  }
  return true;
}

}  // namespace

void write_skeleton(const Module& module, TextBuffer& out) {
  const CodeObject& object = object_of(module);
  const auto put_content = [&](std::size_t index) {
    const elf::Model::Section& section = object.elf.sections[index];
    if (section.has_relocations())
      return !object.is_linked() && put_other_relocations(object, index, out);
    if (object.is_loaded(index) && (section.header.sh_flags & SHF_EXECINSTR) != 0) {
      put_around_code(object, index, out);
    } else if (section.header.sh_type == SHT_NOTE) {
      put_notes(object.elf, index, out);
    } else {
      return false;
    }
    return true;
  };
  write_elf_skeleton(module.bytes(), kAmdFile, object, put_content, out);
}

bool write_metadata(const msgpack::Value& map, TextBuffer& out) {
  const std::size_t start = out.size();
  put(out, kMetadataBlock.begin, "\n");
  const bool is_exact = put_yaml(map, out);
  is_exact ? put(out, kMetadataBlock.end, "\n") : out.truncate(start);
  return is_exact;
}

}  // namespace unkern::amdgpu
