# Checks the direction of every #include. LAYERS lists the folders of src, lowest first; those of one
# layer are joined by commas.

cmake_minimum_required(VERSION 3.22)

# Only these may see a vendor's folder. All others go through ir::Target.
set(knows_vendors "^(target|compat|tools/(learn|infer|emit|runtime))/")
set(of_a_vendor "^target/(nvidia|amdgpu)/")

set(rank 0)
foreach(layer IN LISTS LAYERS ITEMS cli)
  string(REPLACE , ";" folders ${layer})
  foreach(folder IN LISTS folders)
    set(rank_${folder} ${rank})
  endforeach()
  math(EXPR rank "${rank} + 1")
endforeach()

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_LIST_DIR}
  ${CMAKE_CURRENT_LIST_DIR}/*.h ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH own)
  if(NOT DEFINED rank_${own})
    message(SEND_ERROR "layers: src/CMakeLists.txt does not list the folder of ${source}")
  endif()
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/${source} lines REGEX "^#include \"[a-z]")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^#include \"([^\"]*)\".*" "\\1" header "${line}")
    cmake_path(GET header PARENT_PATH other)
    if(rank_${other} GREATER rank_${own})
      message(SEND_ERROR "layers: ${source} includes ${header}, which is of a later layer")
    elseif(header MATCHES ${of_a_vendor} AND NOT source MATCHES ${knows_vendors})
      message(SEND_ERROR "layers: ${source} includes ${header}, and should ask ir::Target")
    elseif(source MATCHES "^target/amdgpu/" AND header MATCHES "^target/nvidia/")
      message(SEND_ERROR "layers: ${source} includes ${header}, which is the other vendor's")
    endif()
  endforeach()
endforeach()
