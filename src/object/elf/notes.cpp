#include "object/elf/notes.h"

namespace unkern::elf {
namespace {

constexpr std::size_t kAlignment = 4;

}  // namespace

std::vector<Note> read_notes(const Model& elf, std::size_t section) {
  const Bytes bytes = elf.sections[section].content.bytes();
  const std::string_view name = elf.sections[section].name;
  std::vector<Note> notes;
  for (std::uint64_t at = 0; at < bytes.size(); at += notes.back().size) {
    const auto header = read_at<Elf64_Nhdr>(bytes, at, name);
    const std::string_view owner = as_text(slice(bytes, at + sizeof header, header.n_namesz, name));
    const std::uint64_t start = align_up(at + sizeof header + owner.size(), kAlignment);
    const Bytes content = slice(bytes, start, header.n_descsz, name);
    const std::uint64_t end = align_up(start + content.size(), kAlignment);
    notes.push_back({{owner.substr(0, owner.find('\0')), header.n_type},
                     content,
                     section,
                     at,
                     std::min<std::uint64_t>(end, bytes.size()) - at});
  }
  return notes;
}

std::vector<Note> read_notes(const Model& elf) {
  std::vector<Note> notes;
  for (std::size_t i = 0; i < elf.sections.size(); ++i) {
    if (elf.sections[i].header.sh_type == SHT_NOTE)
      std::ranges::copy(read_notes(elf, i), std::back_inserter(notes));
  }
  return notes;
}

std::optional<IsaVersion> find_isa_version(const Model& elf) {
  constexpr std::size_t kNameSizes = 4;
  for (const Note& note : read_notes(elf)) {
    if (note.kind == NoteKind{"AMD", 3})
      return read_at<IsaVersion>(note.content, kNameSizes, "ISA note");
  }
  return {};
}

Buffer make_note(NoteKind kind, Bytes content) {
  const Elf64_Nhdr header{static_cast<Elf64_Word>(kind.owner.size() + 1),
                          static_cast<Elf64_Word>(content.size()), kind.type};
  Buffer bytes;
  append(bytes, bytes_of(header));
  append(bytes, as_bytes(kind.owner));
  bytes.resize(align_up(bytes.size() + 1, kAlignment));
  append(bytes, content);
  bytes.resize(align_up(bytes.size(), kAlignment));
  return bytes;
}

}  // namespace unkern::elf
