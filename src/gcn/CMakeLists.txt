add_library(unkern_gcn STATIC processor.cpp)
target_link_libraries(unkern_gcn PUBLIC unkern_isa unkern_base)
