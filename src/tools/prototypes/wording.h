// The words that the header and the JSON share.
#pragma once

#include <array>

#include <unkern/prototypes.h>

namespace unkern::prototypes {

inline std::string_view word_for(Confidence confidence) {
  return std::array{"unknown", "low", "medium", "high"}[static_cast<std::size_t>(confidence)];
}

inline std::string_view word_for(AbiType::Class kind) {
  return std::array{
      "void", "int", "pointer", "float", "memory", "unknown"}[static_cast<std::size_t>(kind)];
}

}  // namespace unkern::prototypes
