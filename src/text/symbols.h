#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "object/elf/model.h"

namespace unkern {

/// The symbols of a cubin or a code object, and which of them a name means.
struct Symbols {
  template <typename Image>
  Symbols(const Image& image)  // NOLINT(google-explicit-constructor): a view
      : elf(image.elf),
        relocation_types(Image::kRelocationTypes),
        all(image.elf.symbols),
        find([&image](std::string_view name) { return image.find_symbol(name); }) {}

  /// The dynamic ones, if that table of relocations goes by those. Throws Error.
  Symbols for_relocations_in(const elf::Model::Section& table) const;

  const elf::Model& elf;
  const elf::RelocationTypes& relocation_types;
  std::span<const elf::Model::Symbol> all;
  std::function<std::optional<std::uint32_t>(std::string_view name)> find;
};

}  // namespace unkern
