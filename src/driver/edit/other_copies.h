#pragma once

#include <map>
#include <set>

#include <unkern/binary.h>

namespace unkern::edit {

/// Their names, by image.
using ChangedKernels = std::map<std::size_t, std::set<std::string>>;

/// Throws Error if a kernel was changed only in a copy that never runs.
void refuse_superseded(const Binary& binary, const ChangedKernels& changed);

/// Notes on where else the file holds the kernels that were changed, as PTX or as other machine
/// code.
std::vector<std::string> describe_other_copies(const Binary& binary, const ChangedKernels& changed);

}  // namespace unkern::edit
