#pragma once

#include <functional>

#include <unkern/patch.h>

namespace unkern::edit {

/// Takes listings with the selection that they are for. They need not outlive the call.
using BatchTaker = std::function<void(std::span<const Replacement>, const Selection&)>;

/// As unkern::patch, for more listings than fit in memory together. `give` calls the taker once for
/// each batch, and no two batches may change the same image.
Patched patch_in_batches(const Binary& binary, const std::function<void(const BatchTaker&)>& give,
                         const DecodeOptions& options, SchedulingOptions scheduling);

}  // namespace unkern::edit
