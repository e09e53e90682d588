cmake_minimum_required(VERSION 3.22)
project(unkern VERSION 0.1.0 LANGUAGES CXX)

option(UNKERN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(UNKERN_STATIC "Link the command statically, which makes it start faster" OFF)
option(UNKERN_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # g++ 12 gives it for plain assignments to a std::string
endif()
if(UNKERN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)

# One target per folder, so that the linker keeps every dependency pointing toward base.
include_directories(include src)
add_subdirectory(src/base)
add_subdirectory(src/elf)
add_subdirectory(src/container)
add_subdirectory(src/nvidia)
add_subdirectory(src/model)
add_subdirectory(src/isa)
add_subdirectory(src/tables)
add_subdirectory(src/sass)
add_subdirectory(src/listing)
add_subdirectory(src/edit)
add_subdirectory(src/learn)
add_subdirectory(src/infer)
add_subdirectory(src/emit)
add_subdirectory(src/cli)

# The whole library, for a project that adds this one as a subdirectory.
add_library(unkern INTERFACE)
add_library(unkern::unkern ALIAS unkern)
target_include_directories(unkern INTERFACE include)
target_compile_features(unkern INTERFACE cxx_std_20)
target_link_libraries(unkern INTERFACE unkern_edit unkern_emit unkern_infer)

add_subdirectory(bench)
if(UNKERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
