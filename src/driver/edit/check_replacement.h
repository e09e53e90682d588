#pragma once

#include <unkern/binary.h>

namespace unkern::edit {

/// Throws Error unless the program that launches the kernels of `old` can launch those of `fresh`.
/// Other parameters and missing variables pass if a difference `is_meant`.
void check_replacement(const Module& old, const Module& fresh, bool is_meant);

}  // namespace unkern::edit
