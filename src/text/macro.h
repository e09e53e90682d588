// Macros' parameters, their arguments, and putting those into a body. The rules are llvm-mc's.
#pragma once

#include "text/folder.h"

namespace unkern {

/// The most bytes of a line once its arguments are put in.
inline constexpr std::size_t kLongestExpandedLine = 1 << 20;

struct MacroParameter {
  std::string name;
  std::string preset;
  bool is_required = false;
  bool takes_rest = false;  // `:vararg`
};

/// Reads what follows a macro's name in its definition.
std::vector<MacroParameter> read_macro_parameters(std::string_view text);

/// One for each parameter, or with no parameters as many as there are. `alternate` is null, or
/// under `.altmacro` what works out `%expression`.
std::vector<std::string> read_macro_arguments(std::string_view text,
                                              std::span<const MacroParameter> parameters,
                                              Folder* alternate);

/// All that one pass through a body puts into it.
struct Substitution {
  std::span<const MacroParameter> parameters;
  std::span<const std::string> arguments;
  std::optional<std::uint64_t> serial;  // `\@`
  std::uint64_t count = 0;              // `\+`
  bool is_alternate = false;            // a parameter needs no backslash

  /// The line itself, or else a view of `buffer`.
  std::string_view apply(std::string_view line, std::string& buffer) const;
};

}  // namespace unkern
