add_library(unkern_clrx STATIC
  code_printer.cpp instruction_writer.cpp opcodes.cpp operands.cpp
  catalyst_style.cpp gallium_style.cpp gpus.cpp hsa_style.cpp opencl2_style.cpp read.cpp rocm_style.cpp
  writer.cpp)
target_link_libraries(unkern_clrx PUBLIC unkern_amd unkern_container unkern_tables)
