// Format strings, of printf and of {fmt}. A library that logs its calls names its parameters there.
#pragma once

#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace unkern::prototypes {

struct Format {
  struct Field {
    enum class Kind { kAny, kInteger, kPointer, kFloat };

    std::string_view name;  // the `x` of "x=%d" or "x=[{}]"; empty if there is none
    Kind kind;
  };

  std::size_t length = 0;
  bool has_braces = false;
  std::vector<Field> fields;  // one for each argument
};

/// It has no fields unless `bytes` start with a format string.
Format parse_format(Bytes bytes);

}  // namespace unkern::prototypes
