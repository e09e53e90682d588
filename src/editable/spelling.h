// The parts of an instruction's text, in either vendor's syntax. The text has assembled.
#pragma once

#include <string_view>
#include <vector>

namespace unkern::editable {

std::string_view guard_in(std::string_view text);
std::string_view mnemonic_in(std::string_view text);

struct Parts {
  std::vector<std::string_view> modifiers;
  std::vector<std::string_view> operands;
};

Parts nvidia_parts(std::string_view text);
Parts amd_parts(std::string_view text);

}  // namespace unkern::editable
