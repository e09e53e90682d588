#pragma once

#include "listing/draft.h"

namespace unkern::edit {

/// For an analysis of AMD code without its module: all that it names outside itself lies far away.
void send_references_away(listing::KernelDraft& kernel);

}  // namespace unkern::edit
