#pragma once

#include <string_view>

namespace unkern::nvidia {

/// Those of a kernel's listing.
inline constexpr std::string_view kDirectives[] = {
    ".abi",     ".attribute", ".constant", ".device", ".end",   ".extern", ".fixed",
    ".frame",   ".hex",       ".inst",     ".kernel", ".new",   ".origin", ".param",
    ".pointer", ".registers", ".remove",   ".shared", ".stack", ".string", ".table",
    ".target",  ".variable",  ".version",  ".word",   ".zero"};

}  // namespace unkern::nvidia
