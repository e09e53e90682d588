add_library(unkern_sass STATIC
  assembler.cpp caution.cpp codec.cpp control.cpp printer.cpp shape_cache.cpp verifier.cpp)
target_link_libraries(unkern_sass PUBLIC unkern_tables)
