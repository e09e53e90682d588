// The notes that hold metadata, and what it says of each kernel.
#pragma once

#include <unkern/kernel.h>

#include "object/container/msgpack.h"
#include "object/elf/notes.h"
#include "target/amdgpu/code_object/directives.h"

namespace unkern::amdgpu {

namespace msgpack = container::msgpack;

struct KernelMetadata {
  msgpack::Value entry;
  std::string_view name;  // of its function
  Counts counts;
  unsigned agprs = 0;
  std::vector<Parameter> parameters;
};

/// Of any version; that of v2 must be MessagePack by now. Throws Error.
std::vector<KernelMetadata> read_metadata(Bytes document);

using elf::make_note;
using elf::Note;
using elf::NoteKind;
using elf::read_notes;

inline constexpr NoteKind kMetadataNote{"AMDGPU", 32};   // MessagePack, from v3
inline constexpr NoteKind kTextMetadataNote{"AMD", 10};  // YAML, in v2

}  // namespace unkern::amdgpu
