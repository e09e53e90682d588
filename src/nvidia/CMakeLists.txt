add_library(unkern_nvidia STATIC attributes.cpp cubin.cpp target.cpp)
target_link_libraries(unkern_nvidia PUBLIC unkern_elf)
