add_library(unkern_sass STATIC
  addresses.cpp anatomy.cpp assembler.cpp codec.cpp control.cpp effects.cpp hazards.cpp latencies.cpp schedule.cpp
  generation.cpp kepler_control.cpp labels.cpp layout.cpp needs.cpp older_spellings.cpp pins.cpp prefix.cpp printer.cpp
  return_addresses.cpp shape_cache.cpp)
target_link_libraries(unkern_sass PUBLIC unkern_analysis unkern_tables)
