#pragma once

#include <set>

#include <unkern/binary.h>

namespace unkern::edit {

/// Throws Error unless the program that launches the kernels of `old` can launch those of `fresh`.
/// Other parameters and missing variables pass if a difference `is_meant`. So do the kernels that
/// are said to be `removed`.
void check_replacement(const Module& old, const Module& fresh, bool is_meant,
                       const std::set<std::string_view>& removed);

}  // namespace unkern::edit
