#pragma once

#include <functional>

#include <unkern/patch.h>
#include <unkern/prove.h>

namespace unkern::edit {

/// Takes listings with the selection that they are for. They need not outlive the call.
using BatchTaker = std::function<void(std::span<const Replacement>, const Selection&)>;

/// As unkern::patch, for more listings than fit in memory together. `give` calls the taker once for
/// each batch, and no two batches may change the same image.
Patched patch_in_batches(const Binary& binary, const std::function<void(const BatchTaker&)>& give,
                         const DecodeOptions& options, SchedulingOptions scheduling);

/// The proofs for a listing's kernels, were they put into the file just as they are. Empty if they
/// cannot be.
std::optional<std::vector<Proof>> prove_in_place(const Binary& binary, const Replacement& listing,
                                                 const DecodeOptions& options);

}  // namespace unkern::edit
