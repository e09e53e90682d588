add_executable(unkern_bench EXCLUDE_FROM_ALL library.cpp)
target_link_libraries(unkern_bench PRIVATE unkern::unkern)
set_target_properties(unkern_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
