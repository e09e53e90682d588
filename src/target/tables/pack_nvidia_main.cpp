// A step of the build: pack_nvidia OUTPUT TABLE...
#include <iostream>

#include "support/output_file.h"
#include "target/nvidia/isa/table.h"
#include "target/nvidia/isa/table_file.h"

int main(int argc, char** argv) try {
  std::vector<unkern::isa::TableSpec> tables;
  for (int i = 2; i < argc; ++i) tables.push_back(unkern::isa::read_table(argv[i]));
  const std::vector<unkern::isa::Word> pack = unkern::isa::pack(tables);
  unkern::write_file(argv[1], unkern::as_text(unkern::bytes_of_all(pack)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
