add_library(unkern_base STATIC bytes.cpp input_file.cpp output_file.cpp parallel.cpp source.cpp text.cpp)
target_link_libraries(unkern_base PUBLIC Threads::Threads)
