add_executable(pack_tables pack_tables.cpp)
target_link_libraries(pack_tables PRIVATE unkern_isa unkern_base)

file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tables/*.table)
list(SORT tables COMPARE NATURAL)
set(pack ${CMAKE_CURRENT_BINARY_DIR}/tables.pack)
add_custom_command(OUTPUT ${pack} DEPENDS pack_tables ${tables}
  COMMAND pack_tables ${pack} ${tables}
  COMMENT "Packing the tables")

add_library(unkern_tables STATIC built_in.cpp forms.cpp instruction.cpp table.cpp ${pack})
set_source_files_properties(built_in.cpp PROPERTIES
  COMPILE_DEFINITIONS UNKERN_PACK="${pack}" OBJECT_DEPENDS ${pack})
target_link_libraries(unkern_tables PUBLIC unkern_gcn)
# A compiler cache does not see through .incbin, and would keep old tables.
set_target_properties(unkern_tables PROPERTIES CXX_COMPILER_LAUNCHER "")
