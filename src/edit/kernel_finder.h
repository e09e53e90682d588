// Which kernels of a file a listing stands for.
#pragma once

#include <unkern/binary.h>
#include <unkern/selection.h>

#include "listing/draft.h"

namespace unkern::edit {

struct KernelId {
  std::size_t image;
  std::size_t index;  // from 0
  auto operator<=>(const KernelId&) const = default;
};

/// The kernels that a draft replaces, or why there are none.
using Found = std::variant<std::vector<KernelId>, base::Fault>;

/// One answer for each draft. If the image that `.origin` names still holds the kernel as it was,
/// no other is unpacked.
std::vector<Found> find_kernels(const Binary& binary, const Scope& scope,
                                std::span<const listing::KernelDraft* const> drafts);

}  // namespace unkern::edit
