// C functions of random signatures, and a program that calls each directly and through a stand-in.
#pragma once

#include <string>

namespace unkern::test {

struct RandomLibrary {
  std::string source;
  /// It needs a `stand_in_f` for each `f`, and prints the functions whose stand-in acts otherwise.
  std::string program;
};

RandomLibrary random_library(unsigned seed, unsigned functions);

}  // namespace unkern::test
