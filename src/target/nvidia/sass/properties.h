// What NVIDIA's opcodes do, as tables/properties/nvidia.txt says. Its heading explains the
// attributes.
#pragma once

#include <span>
#include <string>

#include "ir/properties.h"

namespace unkern::sass {

/// Null for an opcode that is not listed, or is listed as `unknown`. It may then do anything.
const ir::Properties* properties_of(std::string_view mnemonic);

/// The opcode's accesses to memory, with the sizes and spaces that its modifiers give them. The
/// modifiers have no dots.
std::vector<ir::Memory> memory_of(std::string_view mnemonic,
                                  std::span<const std::string> modifiers);

/// The mnemonics of the file's first section, which has all that bears on where code lies.
std::span<const std::string_view> control_opcodes();

}  // namespace unkern::sass
