add_library(unkern_base STATIC bytes.cpp common_items.cpp input_file.cpp output_file.cpp parallel.cpp process.cpp rope.cpp source.cpp spelling.cpp text.cpp)
target_link_libraries(unkern_base PUBLIC Threads::Threads)
