// The directives that only the register allocator reads.

#pragma once

#include <functional>

#include "ir/function.h"

namespace unkern::transform {

inline constexpr std::string_view kRegisterDirective = ".reg";
inline constexpr std::string_view kMaxRegisters = ".max_registers";
inline constexpr std::string_view kPreserve = ".preserve";
inline constexpr std::string_view kEndPreserve = ".end_preserve";
inline constexpr std::string_view kCall = ".call";

inline bool is_directive(const ir::Mark& mark, std::string_view name) {
  return !mark.is_label && starts_with_name(mark.text, name);
}

inline bool is_allocators(const ir::Mark& mark) {
  return std::ranges::any_of(
      std::array{kRegisterDirective, kMaxRegisters, kPreserve, kEndPreserve, kCall},
      std::bind_front(is_directive, mark));
}

}  // namespace unkern::transform
