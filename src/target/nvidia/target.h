// NVIDIA's architectures, from Fermi on.

#pragma once

#include "ir/target.h"
#include "target/nvidia/sass/code.h"

namespace unkern::nvidia {

extern const ir::Vendor kVendor;

std::shared_ptr<ir::Target> make_target(const Table& table);

/// Throws Error unless the bytes are whole instructions, which can lie at `base` in this format.
sass::Code bare_code(const Table& table, Bytes code, std::uint64_t base,
                     const unkern::Format& format);

}  // namespace unkern::nvidia
