#pragma once

#include <unkern/assemble.h>

#include "edit/review.h"

namespace unkern::edit {

/// The image for a listing that has been read. A `reviewer` refuses edits that cannot work; it
/// holds them against `old`, the image that is to be replaced, if there is one. Throws Error.
Assembly build_cubin(const Source& source, listing::Draft& draft, Reviewer* reviewer = nullptr,
                     const Module* old = nullptr);

}  // namespace unkern::edit
