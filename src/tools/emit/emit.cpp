#include <unkern/learn.h>

#include "support/embedded.h"
#include "support/fail.h"
#include "target/arch_names.h"
#include "target/nvidia/isa/table_file.h"
#include "target/nvidia/sass/generation.h"
#include "target/tables/nvidia_data.h"

UNKERN_EMBEDDED(engine)

namespace unkern {
namespace {

// Whatever a table file holds stays text.
std::string as_literals(std::string_view text) {
  std::string literals = "    \"";
  for (const unsigned char c : text) {
    if (c == '\n') {
      literals += "\\n\"\n    \"";
    } else if (c == '"' || c == '\\' || c == '?') {
      literals += {'\\', static_cast<char>(c)};
    } else if (c < ' ' || c > '~') {
      put(literals, "\\", c >> 6, c >> 3 & 7, c & 7);
    } else {
      literals += static_cast<char>(c);
    }
  }
  return literals + '"';
}

}  // namespace

std::string emit_assembler(const std::string& arch, const std::filesystem::path& table) {
  isa::TableSpec spec = isa::read_table(table);
  if (target::base_arch(spec.header.arch) != target::base_arch(arch)) {
    fail(printable(table.native()), ": the table is for ", printable(spec.header.arch), ", not ",
         printable(arch));
  }
  spec.evidence.clear();
  return concat(
      "// An assembler for ", quote_name(arch), ", written by `unkern learn --emit-cpp`.\n",
      "//\n//   c++ -std=c++20 -O2 THIS_FILE -o assembler\n//   ./assembler < lines.sass > "
      "words.bin\n\n#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n",
      embedded_engine(), "\nconst char* const kTableText =\n", as_literals(isa::format_table(spec)),
      ";\n\nstd::string_view unkern::built_in_latencies(unsigned) {\n  return\n",
      as_literals(built_in_latencies(sass::sm_number(arch))),
      ";\n}\n\nstd::string_view unkern::built_in_nvidia_properties() {\n  return\n",
      as_literals(built_in_nvidia_properties()), ";\n}\n");
}

}  // namespace unkern
