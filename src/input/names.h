// The names of functions and architectures.
#pragma once

#include <string>
#include <string_view>

namespace unkern::input {

/// "scale(float*, float)", or `name` itself if it is not a mangled function name.
std::string demangle(std::string_view name);

/// "ns::scale<int>" out of "void ns::scale<int>(int*)".
std::string_view without_signature(std::string_view demangled);

/// "ns::scale" out of "ns::scale<int>".
std::string_view without_template_arguments(std::string_view name);

/// "sm_90" out of "sm_90a", "sm_90f" or "sm_90"; and "gfx90a" out of "gfx90a:xnack+".
/// A code name gives way to its number.
std::string_view base_arch(std::string_view arch);

/// Whether `wanted` is `arch`, or that with some of its suffixes or features left out.
bool selects(std::string_view wanted, std::string_view arch);

/// Whether code that says it is for `target` can take the place of code for `arch`.
bool is_for(std::string_view target, std::string_view arch);

}  // namespace unkern::input
