// A step of the build: pack_nvidia OUTPUT TABLE...
#include <iostream>

#include "support/output_file.h"
#include "target/nvidia/isa/table.h"
#include "target/nvidia/isa/table_file.h"

int main(int argc, char** argv) try {
  std::vector<unkern::isa::TableSpec> tables;
  for (int i = 2; i < argc; ++i) tables.push_back(unkern::isa::read_table(argv[i]));
  const std::vector<unkern::isa::Word> pack = unkern::isa::pack(tables);
  const auto bytes = std::as_bytes(std::span(pack));
  unkern::write_file(argv[1], {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
