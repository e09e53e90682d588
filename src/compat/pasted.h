// Instruction lines that are pasted from other tools, rewritten in the source style so that one
// parser reads them all. Each stays on its line, for messages.
//
// Where a line shows its word, and its text is what the word prints as, the word counts: text alone
// loses bits. Otherwise the line has been edited, and the text counts.
#pragma once

#include <unkern/assemble.h>

#include "support/source.h"
#include "target/amdgpu/gcn/table.h"

namespace unkern::compat {

/// Whether it starts like the text of cuobjdump, nvdisasm, CuAssembler, maxas, Triton or
/// llvm-objdump.
bool is_pasted(std::string_view text);

/// Throws Error if it starts with what only those tools write, and is no source text as it stands.
void refuse_pasted(const Source& source);

/// Such text for bare bytes; `table` is the one that the options name. Throws Error.
std::string paste_as_source(std::string_view text, const AssembleOptions& options,
                            const std::optional<Table>& table);

/// These throw Error, also for a line that has lost bits which matter.
std::string nvidia_paste_as_source(std::string_view text, const AssembleOptions& options);
std::string llvm_paste_as_source(std::string_view text, const std::string& name,
                                 const gcn::Table& table, gcn::Wave wave);

}  // namespace unkern::compat
