cmake_minimum_required(VERSION 3.22)
project(unkern VERSION 0.2.0 LANGUAGES CXX ASM)

option(UNKERN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(UNKERN_PYTHON "Build the Python module, which needs nanobind" OFF)
option(UNKERN_STATIC "Link all but the C library statically, for a faster start" OFF)
option(UNKERN_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(UNKERN_PRECOMPILE "Precompile the standard headers, for a faster build" OFF)
option(UNKERN_FUZZ "Link the libFuzzer targets; see the `fuzz` preset" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
# The same objects go into the command and into shared libraries, which export none of them.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without this setting, it passes over files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 gives these for plain changes to a std::string.
  add_compile_options(-Wno-restrict -Wno-stringop-overflow -Wno-stringop-overread)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_UNITY_BUILD)
  add_compile_options(-Wno-subobject-linkage)  # it takes an included .cpp file for a header
endif()
if(UNKERN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  # Checks that are calls compile faster than those in line.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  # These stand at every access, and take a third of the time to compile. The address
  # sanitizer finds most of what they would, and clang keeps them for the fuzzers.
  add_compile_options(
    $<$<CXX_COMPILER_ID:GNU>:-fno-sanitize=null,alignment,vptr,pointer-overflow,object-size>)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)

# The targets share one precompiled header, with the standard ones that most files include and
# any others that are named. They must be compiled with the same options.
function(unkern_precompile)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "TARGETS;HEADERS")
  if(NOT UNKERN_PRECOMPILE)
    return()
  endif()
  list(POP_FRONT arg_TARGETS owner)
  target_precompile_headers(${owner} PRIVATE
    <algorithm> <array> <charconv> <deque> <filesystem> <functional> <map> <memory> <mutex>
    <numeric> <optional> <set> <span> <string> <unordered_map> <variant> <vector> ${arg_HEADERS})
  foreach(target IN LISTS arg_TARGETS)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endforeach()
endfunction()

include_directories(include src)
add_subdirectory(src)

# The whole library, for a project that adds this one as a subdirectory.
add_library(unkern INTERFACE)
add_library(unkern::unkern ALIAS unkern)
target_include_directories(unkern INTERFACE include)
target_compile_features(unkern INTERFACE cxx_std_20)
target_link_libraries(unkern INTERFACE unkern_tools)

add_subdirectory(bench)
if(UNKERN_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT UNKERN_SANITIZE)
  add_subdirectory(packaging)
endif()
if(UNKERN_FUZZ OR (UNKERN_TESTS AND NOT UNKERN_SANITIZE))
  add_subdirectory(fuzz)
endif()
if(UNKERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
