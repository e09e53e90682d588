#pragma once

#include "object/elf/model.h"

namespace unkern::elf {

struct NoteKind {
  std::string_view owner;
  std::uint32_t type;
  bool operator==(const NoteKind&) const = default;
};

struct Note {
  NoteKind kind;
  Bytes content;
  std::size_t section;
  std::uint64_t offset;  // of its header
  std::uint64_t size;    // with that and the padding
};

/// Those of one section, or of all. Both throw Error.
std::vector<Note> read_notes(const Model& elf, std::size_t section);
std::vector<Note> read_notes(const Model& elf);

Buffer make_note(NoteKind kind, Bytes content);

/// What AMD's code objects before v3 say of their processor.
struct IsaVersion {
  std::uint32_t major, minor, stepping;
};
std::optional<IsaVersion> find_isa_version(const Model& elf);

}  // namespace unkern::elf
