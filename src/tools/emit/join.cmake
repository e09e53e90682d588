# Writes SOURCES to OUTPUT, with each of the project's headers in the place of its first #include.
cmake_minimum_required(VERSION 3.22)

# This one only gives the system advice, which the standard library cannot.
set_property(GLOBAL PROPERTY seen src/support/huge_pages.h)
set_property(GLOBAL PROPERTY text
  "namespace unkern {
inline void prefer_huge_pages(const void*, unsigned long) {}
void reserve_in_huge_pages(auto& items, unsigned long count) { items.reserve(count); }
}
")

function(add path)
  get_property(seen GLOBAL PROPERTY seen)
  if(path IN_LIST seen)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY seen ${path})
  file(READ ${ROOT}/${path} content)
  set(own_header "#include (\"|<unkern/)([^\">]+)[\">]\n")
  string(REGEX MATCHALL "${own_header}" lines "${content}")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "#include \"(.+)\"\n" "src/\\1" header "${line}")
    string(REGEX REPLACE "#include <(.+)>\n" "include/\\1" header "${header}")
    add(${header})
  endforeach()
  string(REGEX REPLACE "${own_header}|#pragma once\n" "" content "${content}")
  set_property(GLOBAL APPEND_STRING PROPERTY text "\n// ---- ${path}\n${content}")
endfunction()

foreach(source IN LISTS SOURCES)
  add(src/${source})
endforeach()
get_property(text GLOBAL PROPERTY text)
file(WRITE ${OUTPUT} "${text}")
