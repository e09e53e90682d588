// Which kernels of a file a listing stands for.
#pragma once

#include <set>

#include <unkern/binary.h>
#include <unkern/disassemble.h>

#include "ir/function.h"

namespace unkern::edit {

struct KernelId {
  std::size_t image;
  std::size_t index;  // from 0
  auto operator<=>(const KernelId&) const = default;
};

struct Match {
  std::vector<KernelId> kernels;
  /// Other copies that have the same listing, and that no function of their own stands for. Which
  /// copy of a kernel runs is up to the linker and the runtime, so an edit goes into all of them.
  std::vector<KernelId> twins;
};

/// The kernels that a function replaces, or why there are none.
using Found = std::variant<Match, Fault>;

/// One answer for each function.
std::vector<Found> find_kernels(const Binary& binary, const DecodeOptions& options,
                                std::span<const ir::Function* const> functions);

/// The image that a `.new` function goes into: the one that is selected for its target, or else
/// the one among those that is in `edited`. Throws Fault.
std::size_t find_home(const Binary& binary, const Selection& selection,
                      const ir::Function& function, const std::set<std::size_t>& edited);

}  // namespace unkern::edit
