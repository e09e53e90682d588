// The ELF notes of a code object.
#pragma once

#include <optional>

#include "elf/model.h"

namespace unkern::amd {

struct NoteKind {
  std::string_view owner;
  std::uint32_t type;
  bool operator==(const NoteKind&) const = default;
};

inline constexpr NoteKind kMetadataNote{"AMDGPU", 32};   // MessagePack, from v3
inline constexpr NoteKind kTextMetadataNote{"AMD", 10};  // YAML, in v2
inline constexpr NoteKind kIsaNote{"AMD", 3};

struct Note {
  NoteKind kind;
  Bytes content;
  std::size_t section;
  std::uint64_t offset;  // of its header
  std::uint64_t size;    // with that and the padding
};

/// Those of one section, or of all. Both throw Error.
std::vector<Note> read_notes(const elf::Model& elf, std::size_t section);
std::vector<Note> read_notes(const elf::Model& elf);

std::optional<Note> find_note(const elf::Model& elf, NoteKind kind);

Buffer make_note(NoteKind kind, Bytes content);

}  // namespace unkern::amd
