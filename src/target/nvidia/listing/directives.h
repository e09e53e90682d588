#pragma once

#include <string_view>

namespace unkern::nvidia {

/// Those of a kernel's listing.
inline constexpr std::string_view kDirectives[] = {
    ".abi",    ".attribute", ".constant", ".end",     ".extern",  ".fixed",     ".frame",  ".hex",
    ".inst",   ".kernel",    ".origin",   ".param",   ".pointer", ".registers", ".shared", ".stack",
    ".string", ".table",     ".target",   ".version", ".word",    ".zero"};

}  // namespace unkern::nvidia
