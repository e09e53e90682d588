// Finding the name that someone meant.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace unkern {

enum class NameMatch { kWhole, kPart };

/// The fewest edits that turn `wanted` into `name`, or into some part of it. Letter case is free.
std::size_t edit_distance(std::string_view wanted, std::string_view name, NameMatch match);

/// "; did you mean `A` or `B`?", or nothing if no name is near.
std::string suggestion(std::string_view wanted, std::span<const std::string_view> names);

}  // namespace unkern
