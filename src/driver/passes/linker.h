// Taking a device function, with all that it calls and names, out of its module.

#pragma once

#include "ir/call_rules.h"

namespace unkern::passes {

struct Linkage {
  struct Function {
    std::string name;
    std::string lines;
    std::vector<std::string> variables;  // their directives
  };

  std::vector<Function> functions;  // each behind those that it calls
  std::string call;                 // its `.call` line ends in kArgumentsHere
  ir::Convention convention;
  std::pair<std::size_t, std::size_t> caller;  // its image and number

  static constexpr std::string_view kArgumentsHere = "{arguments}";
};

/// Throws Error.
Linkage link_function(ir::Target& target, ir::Placed callee, ir::Placed caller,
                      std::optional<std::uint32_t> frame);

}  // namespace unkern::passes
