#include "target/nvidia/listing/dialect.h"

#include "target/nvidia/cubin/driver_words.h"
#include "target/nvidia/cubin/parameters.h"

namespace unkern::nvidia {
namespace {

constexpr std::string_view kNumberedFiles[] = {"R", "UR", "P", "UP", "B", "SB"};

// A barrier is left out. No number can stand in its place, and `b0` is a likely name for a symbol.
bool names_register(std::string_view name) {
  if (!name.empty() && to_upper(name[0]) == 'U') name.remove_prefix(1);
  if (name.empty() || (to_upper(name[0]) != 'R' && to_upper(name[0]) != 'P')) return false;
  return parse_number(name.substr(1)) || equal_ignoring_case(name, "RZ") ||
         equal_ignoring_case(name, "PT");
}

std::optional<std::int64_t> predefined_symbol(unsigned sm, std::string_view name) {
  if (name == ".sm") return sm;
  if (name == "parameterBase") return parameter_base(sm);
  const std::string_view stem = name.substr(0, name.find('.'));
  const DriverField* field = find_driver_field(stem);
  if (field == nullptr) return {};
  const std::optional<std::uint32_t> offset = field->offset(sm);
  if (!offset || field->words != 3) return name == stem ? offset : std::nullopt;
  constexpr std::string_view kAxes[] = {".x", ".y", ".z"};
  const auto* axis = std::ranges::find(kAxes, name.substr(stem.size()));
  if (axis == std::end(kAxes)) return {};
  return *offset + 4 * (axis - kAxes);
}

bool names_place(std::string_view name) {
  return find_driver_field(name.substr(0, name.find('.'))) != nullptr;
}

}  // namespace

Dialect dialect_of(unsigned sm) {
  return {.is_llvm = false,
          .predefined = [=](std::string_view name) { return predefined_symbol(sm, name); },
          .is_register = names_register,
          .is_place = names_place,
          .numbered_files = kNumberedFiles,
          .place_parameter = usual_offset,
          .parameter_base = parameter_base(sm)};
}

}  // namespace unkern::nvidia
