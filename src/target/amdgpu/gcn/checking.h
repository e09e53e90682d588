// Whether a line is held to what llvm-mc takes.
#pragma once

#include <cstdint>
#include <string_view>

namespace unkern::gcn {

/// Ends the line of a word that breaks a rule on purpose.
inline constexpr std::string_view kUncheckedMark = "unchecked";

/// An unchecked line may break the rules of rules.h, and its constants are encoded just as they are
/// written.
enum class Checking : std::uint8_t { kChecked, kUnchecked };

/// Version 1 is older than the checks. `version` is 0 for a listing that names none.
constexpr Checking checking_of_listing(unsigned version) {
  return version == 1 ? Checking::kUnchecked : Checking::kChecked;
}

}  // namespace unkern::gcn
