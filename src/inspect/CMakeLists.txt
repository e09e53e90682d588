add_library(unkern_inspect STATIC check.cpp graphs.cpp)
target_link_libraries(unkern_inspect PUBLIC unkern_listing)
