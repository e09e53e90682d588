// The files that src/embedded.cmake builds in. An array in C++ would take the compiler minutes.
#pragma once

#include <string_view>

/// Defines `embedded_NAME()`, which gives the bytes.
#define UNKERN_EMBEDDED(name)                                                \
  extern "C" [[gnu::visibility("hidden")]] const char unkern_##name[];       \
  extern "C" [[gnu::visibility("hidden")]] const char unkern_##name##_end[]; \
  static std::string_view embedded_##name() { return {&unkern_##name[0], &unkern_##name##_end[0]}; }
