// Where the arguments of a known signature go: section 3.2.3 of the psABI, and Microsoft's "x64
// calling convention".
#pragma once

#include "tools/prototypes/siblings.h"

namespace unkern::prototypes {

/// How System V passes one type.
struct Passing {
  enum Part { kEmpty, kVector, kInteger };  // the greater wins where two share eight bytes

  AbiType type;  // kMemory for a struct or a complex number
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;
  std::array<Part, 2> parts{};
  bool is_in_memory = false;
  bool is_x87 = false;
  bool is_complex_x87 = false;
  bool is_whole_vector = false;
  bool is_short_vector = false;  // of eight bytes
  bool is_wrapped = false;       // a struct that is passed as its only member is
  bool has_float128 = false;
};

/// A function's type, as the debug information has it.
struct Signature {
  struct Parameter {
    Passing passing;
    std::string_view name;
  };

  std::optional<Passing> result;
  std::vector<Parameter> parameters;
  bool is_variadic = false;
  bool is_from_gcc = false;
  std::optional<Convention> convention;  // GCC does not record it
};

/// Fills in all of `prototype` but the export that it is for. Does nothing, and returns false, if
/// compilers differ on where the arguments go, or if the `code` takes them from elsewhere.
bool place(const Signature& signature, const Summary& code, const Siblings& siblings,
           Prototype& prototype);

}  // namespace unkern::prototypes
