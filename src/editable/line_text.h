// What a line of a listing says, as far as cutting it from its neighbours needs to know.
#pragma once

#include "editable/lines.h"
#include "support/source.h"
#include "support/strings.h"

namespace unkern::editable {

/// Empty unless the line starts with one.
inline std::string_view take_label(std::string_view& line) {
  const std::string_view name = line.substr(0, name_size(line));
  const std::string_view rest = trim(line.substr(name.size()));
  if (name.empty() || !rest.starts_with(':')) return {};
  line = trim(rest.substr(1));
  return name;
}

inline void set_instruction(Line& line, std::string_view instruction) {
  line.prefix = instruction.substr(0, instruction.starts_with('[') ? instruction.find(']') + 1 : 0);
  line.text = instruction.substr(line.prefix.size());
}

inline bool is_raw_word(std::string_view text) {
  constexpr std::string_view kStart = ".inst";
  return equal_ignoring_case(text.substr(0, kStart.size()), kStart);
}

/// Whether it may change what AMD's registers mean in other lines.
inline bool sets_mode(const Line& line) {
  constexpr std::string_view kStart = "s_set_";
  return is_raw_word(line.text) || equal_ignoring_case(line.text.substr(0, kStart.size()), kStart);
}

}  // namespace unkern::editable
