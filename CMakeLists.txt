cmake_minimum_required(VERSION 3.25)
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
if(UNKERN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)

# One target per folder, so that the linker keeps every dependency pointing toward base.
include_directories(include src)
add_subdirectory(src/base)
