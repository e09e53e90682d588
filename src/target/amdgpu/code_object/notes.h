// The ELF notes of a code object.
#pragma once

#include "object/elf/notes.h"

namespace unkern::amdgpu {

using elf::make_note;
using elf::Note;
using elf::NoteKind;
using elf::read_notes;

inline constexpr NoteKind kMetadataNote{"AMDGPU", 32};   // MessagePack, from v3
inline constexpr NoteKind kTextMetadataNote{"AMD", 10};  // YAML, in v2

}  // namespace unkern::amdgpu
