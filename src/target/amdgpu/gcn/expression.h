// Integer expressions, as llvm-mc works them out.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace unkern::gcn {

using Names = std::function<std::optional<std::int64_t>(std::string_view)>;

/// Of numbers, brackets, `max(…)`, `+ - ~ !` before a value and `* / % << >> | & ^ + -` between
/// two. Empty if all of the text is no such expression, or it divides by zero.
std::optional<std::int64_t> evaluate(std::string_view text, const Names& names = {});

}  // namespace unkern::gcn
