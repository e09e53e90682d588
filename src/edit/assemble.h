#pragma once

#include <unkern/assemble.h>

#include "listing/draft.h"

namespace unkern::edit {

/// The cubin for a listing that has been read. Throws Error.
Assembly build_cubin(const base::Source& source, listing::Draft& draft, bool allow_hazards = false);

}  // namespace unkern::edit
