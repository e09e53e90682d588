// Adding variables and functions to a code object, and taking functions out.
#pragma once

#include "target/amdgpu/code_object/blank.h"

namespace unkern::amdgpu {

/// The object with these as well, and with all else at its old address. The new functions come last
/// and in order, and their code is still to come. Throws Error.
CodeObject with_additions(CodeObject object, std::span<const BlankVariable> variables,
                          std::span<const BlankFunction> functions);

/// Functions that leave a code object. Relinking takes out their code, and this all the rest.
class Removal {
 public:
  /// Takes out their descriptors, their metadata and their dynamic symbols, since the places of
  /// all else depend on those. Throws Error, as does drop_symbols().
  Removal(CodeObject& object, std::span<const std::size_t> functions);

  /// The function whose code or descriptor was at this address, or null.
  const FunctionSymbol* owner_of(std::uint64_t address) const;
  /// This comes last, since it numbers the symbols anew.
  void drop_symbols();

 private:
  bool owns(const elf::Model::Symbol& symbol) const;
  void clear_descriptor(const FunctionSymbol& kernel);

  CodeObject& object_;
  std::map<std::uint64_t, std::pair<std::uint64_t, const FunctionSymbol*>> starts_;  // by the end
  std::vector<bool> is_dropped_;  // for each symbol
};

}  // namespace unkern::amdgpu
