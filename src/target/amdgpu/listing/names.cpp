#include "target/amdgpu/listing/names.h"

#include "support/text.h"
#include "target/amdgpu/code_object/relocation_types.h"
#include "target/amdgpu/listing/keywords.h"
#include "text/data_writer.h"

namespace unkern::amdgpu {
namespace {

using Kind = Field::Kind;

std::string plus(std::int64_t addend) {
  return addend == 0 ? "" : concat(addend > 0 ? "+" : "", signed_hex(addend));
}

std::optional<std::string> section_name(const CodeObject& object, std::size_t section) {
  const std::string_view name = object.elf.sections[section].name;
  const bool is_free = !name.starts_with(".L") && !name.starts_with(kAnchorPrefix) &&
                       !object.find_symbol(name) && object.elf.find(name) == section;
  return section != 0 && is_free ? std::optional(quote_name(name)) : std::nullopt;
}

// An assembler turns a local symbol into its section and an offset. This turns it back.
std::optional<Place> name_local(const CodeObject& object, std::size_t section, std::uint64_t offset,
                                std::uint32_t type) {
  const auto index = object.symbol_at(object.address_of(section) + offset);
  if (!index || object.elf.symbols[*index].section() != section ||
      !object.goes_by_section(*index, type))
    return {};
  Place place{symbol_name(object, *index),
              static_cast<std::int64_t>(offset - object.elf.symbols[*index].entry.st_value)};
  return place.name.starts_with('#') ? std::nullopt : std::optional(place);
}

}  // namespace

std::string symbol_name(const CodeObject& object, std::uint32_t symbol) {
  return object.elf.symbols[symbol].name.starts_with('.') ? concat("#", symbol)
                                                          : symbol_text(object, symbol);
}

std::optional<Place> name_place(const CodeObject& object, std::uint64_t address) {
  const auto from = [&](std::string name, std::uint64_t start) {
    return Place{std::move(name), static_cast<std::int64_t>(address - start)};
  };
  if (const auto symbol = object.symbol_at(address))
    return from(symbol_name(object, *symbol), object.address_of(object.elf.symbols[*symbol]));
  const FunctionSymbol* function = object.function_at(address);
  if (function != nullptr && !object.find_symbol(function->name) &&
      object.find_address(function->name) == function->address)
    return from(quote_name(function->name), function->address);
  const std::size_t section = object.section_at(address);
  const auto name = section_name(object, section);
  return name ? std::optional(from(*name, object.address_of(section))) : std::nullopt;
}

std::string distance_text(const Place& place, Kind kind) {
  if (kind == Kind::kBranch) {
    // With no specifier, a bare name might read as a register or a number.
    const char* quote = std::isalnum(static_cast<unsigned char>(place.name[0])) != 0 ? "\"" : "";
    return concat(quote, place.name, quote, plus(place.addend));
  }
  const std::uint32_t type = kind == Kind::kLow    ? kRel32Low
                             : kind == Kind::kHigh ? kRel32High
                                                   : kRel64;
  return concat(place.name, specifier_of(type), "+pc", plus(place.addend));
}

std::string relocation_text(const CodeObject& object, const elf::Relocation& relocation,
                            const Reference* sum) {
  const auto [offset, type, symbol, addend] = relocation;
  const bool counts_from_pc = sum != nullptr && is_relative(type);
  Place place{concat("#", symbol),
              static_cast<std::int64_t>(addend - (counts_from_pc ? offset - sum->field.from : 0))};
  const std::size_t section = object.elf.symbols[symbol].section();
  if (object.section_symbol(section) != symbol) {
    if (!object.goes_by_section(symbol, type)) place.name = symbol_name(object, symbol);
  } else if (object.is_loaded(section)) {
    place.name = section_name(object, section).value_or(place.name);
    if (counts_from_pc || !is_relative(type))
      place = name_local(object, section, place.addend, type).value_or(place);
  }
  return concat(place.name, specifier_of(type), counts_from_pc ? "+pc" : "", plus(place.addend));
}

}  // namespace unkern::amdgpu
