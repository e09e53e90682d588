# A project that knows unkern only as it is installed.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(unkern ${WANTED_VERSION} REQUIRED)

get_target_property(include unkern::unkern INTERFACE_INCLUDE_DIRECTORIES)
file(GLOB headers ${include}/unkern/*.h)
list(TRANSFORM headers PREPEND -include)

add_executable(consumer main.cpp)
target_compile_options(consumer PRIVATE ${headers})
# With all of the archive, the linker looks for all that any part of it needs.
target_link_libraries(consumer PRIVATE -Wl,--whole-archive unkern::unkern -Wl,--no-whole-archive)
