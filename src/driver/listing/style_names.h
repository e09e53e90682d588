// What `dis --style` and the Python module call the styles.
#pragma once

#include <string>
#include <vector>

#include <unkern/disassemble.h>

#include "support/fail.h"

namespace unkern::listing {

inline constexpr std::pair<std::string_view, Style> kStyleNames[] = {
    {"source", Style::kSource},   {"cuobjdump", Style::kCuobjdump}, {"triton", Style::kTriton},
    {"bin2asm", Style::kBin2asm}, {"llvm", Style::kLlvm},           {"clrx", Style::kClrx},
};

inline std::vector<std::string> style_names() {
  std::vector<std::string> names;
  for (const auto& [name, style] : kStyleNames) names.emplace_back(name);
  return names;
}

/// Throws Error if there is none.
inline Style style_named(std::string_view wanted) {
  for (const auto& [name, style] : kStyleNames) {
    if (name == wanted) return style;
  }
  fail("there is no style '", printable(wanted), "'; there are ", join(style_names(), ", "));
}

}  // namespace unkern::listing
