// A whole source file, as `asm` and `patch` take it.
#pragma once

#include "driver/edit/review.h"
#include "driver/listing/parser.h"

namespace unkern::edit {

/// It gives what the vendor's assembler gives, and like that looks for no hazards. Throws Error.
Assembly link_source_file(const Source& source, const listing::Listing& parsed,
                          ir::SourceFile::Product product);

/// The image that is to replace `old`, which refuses what an edit has brought in. Throws Error.
Assembly link_replacement(const Source& source, listing::Listing& parsed, const Module& old,
                          Reviewer& reviewer);

/// Whether the file has all of a module's kernels, and something that only a new image can hold.
bool replaces_whole(const listing::Listing& parsed, const Module& old);

}  // namespace unkern::edit
