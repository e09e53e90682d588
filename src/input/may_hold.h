#pragma once

#include <unkern/binary.h>

namespace unkern::input {

/// False only if the image has no kernel of any of these names. It unpacks just the start of a
/// large cubin, so a search through a library takes a fraction of the time.
bool may_hold(const Binary& binary, const Image& image, std::span<const std::string_view> names);

}  // namespace unkern::input
