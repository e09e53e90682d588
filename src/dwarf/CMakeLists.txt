add_library(unkern_dwarf STATIC entries.cpp frames.cpp lines.cpp lists.cpp move.cpp section.cpp)
target_link_libraries(unkern_dwarf PUBLIC unkern_elf)
