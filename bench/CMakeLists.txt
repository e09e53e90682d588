add_executable(unkern_bench EXCLUDE_FROM_ALL library.cpp)
target_link_libraries(unkern_bench PRIVATE unkern::unkern)
set_target_properties(unkern_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(unkern_bench_execute EXCLUDE_FROM_ALL execute.cpp)
add_executable(unkern_coverage EXCLUDE_FROM_ALL ../conformance/execute/coverage.cpp)
target_link_libraries(unkern_bench_execute PRIVATE unkern::unkern)
target_link_libraries(unkern_coverage PRIVATE unkern::unkern)
