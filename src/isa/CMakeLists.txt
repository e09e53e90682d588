add_library(unkern_isa STATIC
  decoder.cpp encoder.cpp field.cpp float_text.cpp lexer.cpp pack.cpp stencil.cpp table.cpp table_reader.cpp
  table_writer.cpp word.cpp)
