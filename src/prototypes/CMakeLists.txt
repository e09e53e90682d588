find_library(ZYDIS_LIBRARY NAMES libZydis.a Zydis REQUIRED)

add_library(unkern_prototypes STATIC
  format.cpp function.cpp instruction.cpp program.cpp shared_object.cpp standard.cpp state.cpp
  tracer.cpp tracer_calls.cpp tracer_values.cpp
  debug_info.cpp declarations.cpp header.cpp json.cpp mangled.cpp passing.cpp prototypes.cpp signature.cpp)
target_link_libraries(unkern_prototypes PUBLIC unkern_model PRIVATE ${ZYDIS_LIBRARY})
set_target_properties(unkern_prototypes PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
