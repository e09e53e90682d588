#include <iostream>

#include <unkern/disassemble.h>

int main() {
  try {
    std::cout << unkern::disassemble(unkern::Binary::load("-"));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
