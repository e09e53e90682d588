add_library(unkern_editable STATIC
  binary.cpp code.cpp instruction.cpp kernel.cpp lines.cpp session.cpp spelling.cpp)
target_link_libraries(unkern_editable PUBLIC unkern_edit unkern_inspect)
