add_library(unkern_sass STATIC
  addresses.cpp anatomy.cpp assembler.cpp caution.cpp codec.cpp control.cpp flow.cpp labels.cpp
  needs.cpp printer.cpp shape_cache.cpp)
target_link_libraries(unkern_sass PUBLIC unkern_tables)
