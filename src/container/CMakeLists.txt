# The archives where there are some: each shared library adds to the command's start-up time.
find_library(ZSTD_LIBRARY NAMES libzstd.a zstd REQUIRED)
find_library(LZ4_LIBRARY NAMES liblz4.a lz4 REQUIRED)

add_library(unkern_container STATIC 
  archive.cpp contents.cpp fatbin.cpp host.cpp image.cpp pack.cpp repack.cpp unpack.cpp)
target_link_libraries(unkern_container
  PUBLIC unkern_elf PRIVATE ${ZSTD_LIBRARY} ${LZ4_LIBRARY})
