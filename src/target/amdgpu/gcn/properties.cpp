#include "target/amdgpu/gcn/properties.h"

#include <algorithm>
#include <charconv>

#include "support/embedded.h"
#include "support/strings.h"
#include "target/amdgpu/gcn/formats.h"

UNKERN_EMBEDDED(amdgpu_properties)

namespace unkern::gcn {
namespace {

// They are written `6-8` or `11`.
bool is_among(unsigned major, std::string_view generations) {
  const char* end = generations.data() + generations.size();
  unsigned first = 0;
  const char* dash = std::from_chars(generations.data(), end, first).ptr;
  unsigned last = first;
  if (dash != end) std::from_chars(dash + 1, end, last);
  return first <= major && major <= last;
}

}  // namespace

const ir::Properties* properties_of(std::string_view mnemonic) {
  static const ir::PropertyTable table(embedded_amdgpu_properties());
  take_suffix(mnemonic);
  return table.find(mnemonic);
}

ir::Flow flow_of(std::string_view mnemonic) {
  const ir::Properties* properties = properties_of(mnemonic);
  return properties != nullptr ? properties->flow : ir::Flow::kNext;
}

std::optional<std::string_view> value_on(const ir::Properties& properties, std::string_view key,
                                         unsigned major) {
  for (std::string_view value : properties.attributes) {
    std::string_view generations = take_until(value, '=');
    if (take_until(generations, '@') == key && is_among(major, generations)) return value;
  }
  return properties.value_of(key);
}

std::vector<ir::Memory> memory_of(std::string_view mnemonic,
                                  std::span<const std::string> modifiers) {
  const ir::Properties* properties = properties_of(mnemonic);
  if (properties == nullptr) return {};
  std::vector<ir::Memory> memory = properties->memory;
  if (std::ranges::count(modifiers, "gds") != 0) {
    for (ir::Memory& access : memory) access.space = "gds";
  }
  // Each lane gets at least a dword, however little it loads.
  if (std::ranges::count(modifiers, "lds") != 0 && memory.size() == 1)
    memory.push_back({.space = "shared", .writes = true, .size = std::max(memory[0].size, 4U)});
  return memory;
}

}  // namespace unkern::gcn
