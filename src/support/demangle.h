// C++ names as their source has them.

#pragma once

#include <string>

namespace unkern {

/// "scale(float*, float)", or `name` itself if it is not a mangled function name.
std::string demangle(std::string_view name);

/// "ns::scale<int>" out of "void ns::scale<int>(int*)".
std::string_view without_signature(std::string_view demangled);

/// "ns::scale" out of "ns::scale<int>".
std::string_view without_template_arguments(std::string_view name);

}  // namespace unkern
