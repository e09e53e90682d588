// Colour is a pass over finished text, so that the printers pay nothing for it.
// Both functions take whole lines, and add nothing but escape sequences.
#pragma once

#include <string>
#include <string_view>

namespace unkern::cli {

/// A listing in any style.
std::string colour_listing(std::string_view text);

/// A table of `ls`.
std::string colour_table(std::string_view text);

}  // namespace unkern::cli
