// Which GPU to be for a program, and which of a fatbin's images a driver would load on it.
#pragma once

#include <unkern/device.h>

namespace unkern::run {

/// The architecture whose device runs the most of these fatbins. Among equals it is the one that
/// most have been compiled for, and then the newest. Empty if no device runs any.
std::string choose_arch(std::span<const std::vector<Image>> fatbins);

/// The newest cubin that the device runs, and of those the most specific.
/// Throws Error, with advice, if there is none.
const Image& choose_image(const Device& device, std::span<const Image> fatbin);

}  // namespace unkern::run
