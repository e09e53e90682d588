// A step of the build: pack_amdgpu OUTPUT TABLE...
#include <iostream>

#include "support/output_file.h"
#include "target/amdgpu/gcn/table.h"
#include "target/amdgpu/gcn/table_file.h"

int main(int argc, char** argv) try {
  unkern::gcn::TableReader reader;
  std::vector<const unkern::gcn::TableSpec*> tables;
  for (int i = 2; i < argc; ++i) tables.push_back(&reader.read(argv[i]));
  std::ranges::sort(tables, {}, &unkern::gcn::TableSpec::processor);
  const std::vector<std::uint64_t> pack = unkern::gcn::pack(tables);
  unkern::write_file(argv[1], unkern::as_text(unkern::bytes_of_all(pack)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
