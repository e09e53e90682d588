// C functions of random signatures, and a program that calls each directly and through a stand-in.
#pragma once

#include <set>
#include <string>

namespace unkern::test {

struct RandomLibrary {
  std::string source;
  /// It needs a `stand_in_f` for each `f`, and prints "f: declaration" where that acts otherwise.
  std::string program;
  std::set<std::string> microsoft;  ///< the functions that are ms_abi
};

enum class Variety {
  kCommon,  ///< the code shows enough of each function to call it
  kAll,     ///< with rare types, and with code that fits several prototypes
  kWithMicrosoft,
};

RandomLibrary random_library(unsigned seed, unsigned functions, Variety variety);

}  // namespace unkern::test
