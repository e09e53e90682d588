// What each of AMD's mnemonics does, as tables/properties/amdgpu.txt says.
#pragma once

#include <span>
#include <string>

#include "ir/properties.h"

namespace unkern::gcn {

/// With or without a suffix such as `_e32`. Null for one that is not listed.
const ir::Properties* properties_of(std::string_view mnemonic);

ir::Flow flow_of(std::string_view mnemonic);

/// An attribute on one generation, such as 9 for gfx942. Empty for a key with no value.
std::optional<std::string_view> value_on(const ir::Properties& properties, std::string_view key,
                                         unsigned major);

/// The modifiers are as printed, such as "offset:16", "gds" or "lds".
std::vector<ir::Memory> memory_of(std::string_view mnemonic,
                                  std::span<const std::string> modifiers);

}  // namespace unkern::gcn
