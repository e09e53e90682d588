// Searching a file's images for kernels by name.
#pragma once

#include <unkern/binary.h>

namespace unkern::input {

/// The few kernel names in `images` that are most like `wanted`, best first and safe to print.
/// It opens the images once more, which spares a selection that does match from keeping names.
std::vector<std::string> nearest_names(const Binary& binary, std::span<const Image* const> images,
                                       std::string_view wanted, unsigned threads);

/// False only if the image has no kernel of any of these names. It unpacks just the start of a
/// large cubin, so a search through a library takes a fraction of the time.
bool may_hold(const Binary& binary, const Image& image, std::span<const std::string_view> names);

}  // namespace unkern::input
