#pragma once

#include <unkern/assemble.h>

#include "driver/edit/review.h"
#include "driver/listing/parser.h"

namespace unkern::edit {

/// The image for a listing that has been read. A `reviewer` refuses edits that cannot work; it
/// holds them against `old`, the image that is to be replaced, if there is one. Throws Error.
Assembly build_image(const Source& source, listing::Listing& parsed, Reviewer* reviewer = nullptr,
                     const Module* old = nullptr);

}  // namespace unkern::edit
