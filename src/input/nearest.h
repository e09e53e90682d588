// What to suggest when a selection matches nothing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <unkern/binary.h>

namespace unkern::input {

/// The few kernel names in `images` that are most like `wanted`, best first and safe to print.
/// It opens the images once more, which spares a selection that does match from keeping names.
std::vector<std::string> nearest_names(const Binary& binary, std::span<const Image* const> images,
                                       std::string_view wanted, unsigned threads);

}  // namespace unkern::input
