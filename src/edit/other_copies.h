#pragma once

#include <map>
#include <set>

#include <unkern/binary.h>

namespace unkern::edit {

/// Notes on where else the file holds the kernels that were changed, as PTX or as other machine
/// code. `changed` has their names, by image.
std::vector<std::string> describe_other_copies(
    const Binary& binary, const std::map<std::size_t, std::set<std::string>>& changed);

}  // namespace unkern::edit
