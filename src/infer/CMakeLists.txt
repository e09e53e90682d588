add_library(unkern_infer STATIC
  clusters.cpp evidence.cpp factoring.cpp forms.cpp hints.cpp infer.cpp line_up.cpp meetings.cpp placement.cpp probes.cpp specimen.cpp)
target_link_libraries(unkern_infer PUBLIC unkern_learn)
