add_library(unkern_nvidia STATIC 
  attribute_kinds.cpp attributes.cpp blank_cubin.cpp companions.cpp cubin.cpp debug_addresses.cpp
  debug_frame.cpp debug_line.cpp debug_section.cpp editable_cubin.cpp parameters.cpp resources.cpp target.cpp)
target_link_libraries(unkern_nvidia PUBLIC unkern_elf unkern_sass)
