#pragma once

#include "tools/infer/clusters.h"

namespace unkern::infer {

/// Adds to `table` one form for each cluster, as general as its factoring allows, and one for each
/// compiled shape that this leaves out. No form that misreads a sighting stays.
void add_forms(isa::TableSpec& table, std::span<const Cluster> clusters,
               std::span<const Sighting> sightings, const Priors& priors);

/// Whether the table has other text for the word. Blanks at the end do not count.
bool misreads(const isa::Table& table, const Sighting& sighting);

}  // namespace unkern::infer
