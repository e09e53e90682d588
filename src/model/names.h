// The names of functions and architectures.
#pragma once

#include <string>
#include <string_view>

namespace unkern::model {

/// "scale(float*, float)", or `name` itself if it is not a mangled function name.
std::string demangle(std::string_view name);

/// "ns::scale<int>" out of "void ns::scale<int>(int*)".
std::string_view without_signature(std::string_view demangled);

/// "ns::scale" out of "ns::scale<int>".
std::string_view without_template_arguments(std::string_view name);

/// "sm_90" out of "sm_90a", "sm_90f" or "sm_90".
std::string_view base_arch(std::string_view arch);

}  // namespace unkern::model
