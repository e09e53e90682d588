# The folders of src are installed as one archive, which find_package(unkern) finds.

include(CMakePackageConfigHelpers)

# Follows the links from the last folder, to our libraries and to the names of the others.
set(folders "")
set(others "")
get_target_property(pending unkern_tools INTERFACE_LINK_LIBRARIES)
while(pending)
  list(POP_FRONT pending library)
  if(library MATCHES "^unkern_" AND NOT library IN_LIST folders)
    list(APPEND folders ${library})
    get_property(links TARGET ${library} PROPERTY LINK_LIBRARIES)
    list(APPEND pending ${links})
  elseif(library MATCHES "/lib([^/.]+)\\.[^/]+$")
    list(APPEND others ${CMAKE_MATCH_1})
  endif()
endwhile()
list(REMOVE_DUPLICATES others)

list(TRANSFORM folders REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(unkern_archive STATIC ${objects})
add_dependencies(unkern_archive ${folders})
set_target_properties(unkern_archive PROPERTIES
  OUTPUT_NAME unkern EXPORT_NAME unkern LINKER_LANGUAGE CXX)
target_compile_features(unkern_archive INTERFACE cxx_std_20)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/unkern)
install(TARGETS unkern_archive EXPORT unkern-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT unkern-targets NAMESPACE unkern:: DESTINATION ${cmake_folder})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/unkern TYPE INCLUDE)

configure_file(unkern-config.cmake.in unkern-config.cmake @ONLY)
write_basic_package_version_file(unkern-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/unkern-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/unkern-config-version.cmake
  DESTINATION ${cmake_folder})
