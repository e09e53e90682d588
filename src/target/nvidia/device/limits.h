// What a device offers, and which launches fit it.

#pragma once

#include <unkern/device.h>

namespace unkern::device {

/// Throws Error for an architecture that cannot be run.
DeviceLimits limits_of(std::string_view arch);

/// Whether code for `image` runs on `device`.
bool runs_on(std::string_view image, const DeviceLimits& device);

/// Throws Error for a launch that a driver would refuse.
void check_geometry(const LoadedKernel& kernel, const Geometry& geometry,
                    const DeviceLimits& limits);

}  // namespace unkern::device
