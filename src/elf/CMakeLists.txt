add_library(unkern_elf STATIC file.cpp file_class.cpp model.cpp model_writer.cpp notes.cpp)
target_link_libraries(unkern_elf PUBLIC unkern_base)
