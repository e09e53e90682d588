// The stand-alone assembler's main function. It reads instruction lines from standard input, or
// from the file that it is given, and writes their bytes to standard output.

#include <fstream>
#include <iostream>
#include <sstream>

#include "listing/directives.h"
#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/isa/table_file.h"
#include "target/nvidia/sass/assembler.h"

extern const char* const kTableText;

namespace unkern {
namespace {

// Of a whole listing, it takes the code of each kernel.
Buffer assemble_lines(const Source& source, const std::shared_ptr<const isa::Table>& table) {
  sass::Assembler assembler(table);
  Faults faults;
  Buffer bytes;
  const auto end_kernel = [&] {
    assembler.finish(faults);
    append(bytes, assembler.layout().pack(assembler.words()));
    assembler.begin(0);
  };
  const auto take_directive = [&](std::string_view line) {
    const std::string_view name = line.substr(0, name_size(line));
    const auto is = [&](std::string_view other) { return equal_ignoring_case(name, other); };
    if (std::ranges::none_of(listing::kDirectives, is))
      blame(line.data(), "`", name, "` is no directive, and a label ends in `:`");
    if (is(".target") &&
        sass::sm_number(trim(line.substr(name.size()))) != sass::sm_number(table->arch()))
      blame(line.data(), "this assembler is for ", table->arch());
    if (is(".kernel") || is(".target")) end_kernel();
  };

  assembler.begin(0);
  for (std::string_view rest = source.code(); !rest.empty();) {
    const std::string_view line = take_line(rest);
    faults.attempt([&] {
      if (!assembler.take(line)) take_directive(line);
    });
  }
  end_kernel();
  source.report(std::move(faults.list));
  return bytes;
}

void run(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  const std::string name = argc > 1 ? argv[1] : "standard input";
  std::ifstream file;
  if (argc > 1) file.open(name, std::ios::binary);
  if (argc > 1 && !file) fail_errno(name, "open");
  std::ostringstream text;
  text << (argc > 1 ? file : std::cin).rdbuf();

  const auto table = std::make_shared<isa::PackedTable>(isa::parse_table(kTableText, "its table"));
  const Buffer bytes = assemble_lines({text.view(), name}, {table, &**table});
  if (!(std::cout << as_text(bytes) << std::flush)) fail_errno("standard output", "write");
}

}  // namespace
}  // namespace unkern

// NOLINTNEXTLINE(bugprone-exception-escape): `attempt` catches each Fault
int main(int argc, char** argv) {
  try {
    unkern::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
