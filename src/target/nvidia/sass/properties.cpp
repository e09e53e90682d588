#include "target/nvidia/sass/properties.h"

#include <algorithm>

#include "support/strings.h"
#include "target/tables/nvidia_data.h"

namespace unkern::sass {
namespace {

// The bytes of a type such as "64", "U8" or "BF16x4"; 0 for any other modifier.
unsigned size_of_type(std::string_view modifier) {
  std::string_view type = take_until(modifier, 'x');
  const unsigned count = modifier.empty() ? 1 : parse_number<unsigned>(modifier).value_or(0);
  if (type == "E4M3" || type == "E5M2") return count;
  type.remove_prefix(std::min(type.find_first_not_of("USBF"), type.size()));
  return count * parse_number<unsigned>(type).value_or(0) / 8;
}

// A lane has two elements of each 8x8 matrix.
unsigned size_of_matrices(std::span<const std::string> modifiers) {
  const auto has = [&](std::string_view name) { return std::ranges::count(modifiers, name) != 0; };
  if (!has("16") || (!has("M88") && !has("MT88"))) return 0;
  return has("4") ? 16 : has("2") ? 8 : 4;
}

// "UBLKCP.S.G" copies to shared memory from global memory.
void name_spaces(std::span<const std::string> modifiers, std::vector<ir::Memory>& accesses) {
  auto access = accesses.rbegin();
  for (const std::string& modifier : modifiers) {
    if (access != accesses.rend() && (modifier == "G" || modifier == "S"))
      (access++)->space = modifier == "G" ? "global" : "shared";
  }
}

std::vector<std::string_view> first_section_of(std::string_view text) {
  text.remove_prefix(text.find("\n## ") + 1);
  take_until(text, '\n');
  std::vector<std::string_view> opcodes;
  while (!text.empty() && !text.starts_with("## ")) {
    const std::string_view line = take_until(text, '\n');
    if (line.starts_with('#')) continue;
    for (std::string_view names = trim(line.substr(0, line.find(':'))); !names.empty();)
      opcodes.push_back(take_until(names, ' '));
  }
  return opcodes;
}

}  // namespace

const ir::Properties* properties_of(std::string_view mnemonic) {
  static const ir::PropertyTable table(built_in_nvidia_properties());
  const ir::Properties* found = table.find(mnemonic);
  return found != nullptr && !found->has("unknown") ? found : nullptr;
}

std::vector<ir::Memory> memory_of(std::string_view mnemonic,
                                  std::span<const std::string> modifiers) {
  const ir::Properties* properties = properties_of(mnemonic);
  if (properties == nullptr) return {};
  std::vector<ir::Memory> accesses = properties->memory;
  if (properties->value_of("spaces") == "modifiers") name_spaces(modifiers, accesses);
  for (ir::Memory& access : accesses) {
    if (properties->value_of("size") == "matrices") {
      access.size = size_of_matrices(modifiers);
    } else if (access.size != 0) {
      const auto type = std::ranges::find_if(modifiers, size_of_type);
      if (type != modifiers.end()) access.size = size_of_type(*type);
    }
  }
  return accesses;
}

std::span<const std::string_view> control_opcodes() {
  static const std::vector<std::string_view> opcodes =
      first_section_of(built_in_nvidia_properties());
  return opcodes;
}

}  // namespace unkern::sass
