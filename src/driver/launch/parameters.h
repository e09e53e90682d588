// Matching arguments to a kernel's parameters.
//
// A cubin gives each parameter's size and nothing more. A C++ kernel's mangled name also gives its
// type, and where that is a plain one, it keeps a 2 that is meant as 2.0 from passing as the
// bits 2.
#pragma once

#include <unkern/launch.h>

namespace unkern::launching {

inline constexpr std::size_t kPointerSize = 8;
inline constexpr std::size_t kTensorMapSize = 128;

/// The same arguments, with each number as a RawValue. Throws Error unless each fits its parameter.
std::vector<Argument> fit_arguments(const Kernel& kernel, std::span<const Argument> arguments);

/// A note for each argument whose numbers are plainly of another type than the kernel declares, as
/// NumPy's doubles are for a `float*`. The types are NumPy's, such as "<f8", or empty.
std::vector<std::string> doubts_about_types(const Kernel& kernel,
                                            std::span<const std::string> types);

}  // namespace unkern::launching
