// C's identifiers.
#pragma once

#include <algorithm>

#include "support/text.h"

namespace unkern::prototypes {

inline bool is_in_identifier(char c) { return is_in_bare_name(c) && c != '.' && c != '$'; }

inline bool is_identifier(std::string_view text) {
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         std::ranges::all_of(text, is_in_identifier);
}

}  // namespace unkern::prototypes
