add_library(unkern_clrx STATIC code_printer.cpp instruction_writer.cpp opcodes.cpp operands.cpp)
    target_link_libraries(unkern_clrx PUBLIC unkern_tables)
