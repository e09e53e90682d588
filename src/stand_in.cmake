# The stand-in for CUDA that `unkern run` preloads, in the folder where the command looks for it.

function(stand_in_library target file)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
  set_property(GLOBAL APPEND PROPERTY STAND_IN_LIBRARIES ${target})
  add_dependencies(unkern_stand_in ${target})
endfunction()
add_custom_target(unkern_stand_in ALL)

# It has the driver's name, so whatever links or opens the driver finds it loaded already. Its
# constructors run first, since those of other libraries call it.
file(GLOB sources CONFIGURE_DEPENDS tools/runtime/*.cpp)
stand_in_library(unkern_libcuda libcuda.so.1 ${sources})
file(CONFIGURE OUTPUT libcuda.map CONTENT "{ global: cu*; __cuda*; __gmon_start__; local: *; };")
target_link_libraries(unkern_libcuda PRIVATE unkern_run ${CMAKE_DL_LIBS})
target_link_options(unkern_libcuda PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/libcuda.map
  LINKER:-z,defs,-z,initfirst,-z,nodelete,-Bsymbolic,--gc-sections
  "$<$<BOOL:${UNKERN_STATIC}>:-static-libstdc++;-static-libgcc>")

# The other names that programs ask for are empty libraries, which lead on to that one. Each defines
# a version of its own name, as programs that were linked against NVIDIA's expect.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(file libcuda.so libcudart.so libcudart.so.12 libcudart.so.13)
  string(MAKE_C_IDENTIFIER unkern_${file} target)
  stand_in_library(${target} ${file} ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  file(CONFIGURE OUTPUT ${file}.map CONTENT "${file} { local: *; };")
  target_link_libraries(${target} PRIVATE unkern_libcuda)
  target_link_options(${target} PRIVATE
    LINKER:--no-as-needed,--version-script=${CMAKE_CURRENT_BINARY_DIR}/${file}.map)
endforeach()
