add_library(unkern_listing STATIC
  assemble.cpp cuobjdump_style.cpp disassemble.cpp extract.cpp forms.cpp labels.cpp list.cpp
  source_style.cpp table_choice.cpp verify.cpp)
target_link_libraries(unkern_listing PUBLIC unkern_model unkern_sass)
