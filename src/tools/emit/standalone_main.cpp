// The stand-alone assembler's main function. It reads instruction lines from standard input, or
// from the file that it is given, and writes their bytes to standard output.

#include <fstream>
#include <iostream>
#include <sstream>

#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/isa/table_file.h"
#include "target/nvidia/listing/directives.h"
#include "target/nvidia/listing/syntax.h"
#include "target/nvidia/sass/assembler.h"
#include "target/nvidia/sass/schedule.h"
#include "text/lines.h"

extern const char* const kTableText;

namespace unkern {
namespace {

class LineAssembler {
 public:
  explicit LineAssembler(const std::shared_ptr<const isa::Table>& table)
      : table_(*table), assembler_(table) {}

  // Of a whole listing, it takes the code of each kernel.
  Buffer run(const Source& source) && {
    const char* start = source.code().data();
    for (std::string_view rest = source.code(); !rest.empty();) {
      const std::string_view line = take_line(rest);
      if (line.starts_with('.') &&
          (starts_with_name(line, ".kernel") || starts_with_name(line, ".target")))
        add_kernel({std::exchange(start, line.data()), line.data()});
    }
    add_kernel({start, source.code().data() + source.code().size()});
    source.report(std::move(faults_.list));
    return std::move(bytes_);
  }

 private:
  void check_directive(std::string_view line) const {
    const std::string_view name = line.substr(0, name_size(line));
    if (std::ranges::none_of(nvidia::kDirectives,
                             [&](std::string_view known) { return starts_with_name(name, known); }))
      blame(line.data(), "`", name, "` is no directive, and a label ends in `:`");
    if (starts_with_name(name, ".target") &&
        sass::sm_number(trim(line.substr(name.size()))) != sass::sm_number(table_.arch()))
      blame(line.data(), "this assembler is for ", table_.arch());
  }

  void add_kernel(std::string_view lines) {
    ir::Function function;
    cut_lines(lines, nvidia::kLineSyntax, function, faults_);
    const auto assemble = [&] {
      assembler_.assemble(
          function, [&](const ir::Mark& mark) { check_directive(mark.text); }, faults_);
    };
    assemble();
    if (faults_.list.empty() &&
        std::ranges::any_of(function.instructions, &ir::Instruction::is_open)) {
      if (!lifter_) lifter_.emplace(table_);
      for (const ir::Index i : sass::schedule(*lifter_, assembler_.layout(), function, faults_))
        faults_.list.push_back({function.instructions[i].line(),
                                "a stall holds at most 15 cycles, so a NOP must come before this"});
      assemble();
    }
    append(bytes_, assembler_.layout().pack(assembler_.words()));
  }

  const isa::Table& table_;
  sass::Assembler assembler_;
  std::optional<sass::Lifter> lifter_;
  Faults faults_;
  Buffer bytes_;
};

void run(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  const std::string name = argc > 1 ? argv[1] : "standard input";
  std::ifstream file;
  if (argc > 1) file.open(name, std::ios::binary);
  if (argc > 1 && !file) fail_errno(name, "open");
  std::ostringstream text;
  text << (argc > 1 ? file : std::cin).rdbuf();

  const auto table = std::make_shared<isa::PackedTable>(isa::parse_table(kTableText, "its table"));
  const Buffer bytes = LineAssembler({table, &**table}).run({text.view(), name});
  if (!(std::cout << as_text(bytes) << std::flush)) fail_errno("standard output", "write");
}

}  // namespace

// Bare code has no module, so no operand can name a variable.
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
bool sass::Assembler::encode_with_symbol(const Statement& /*statement*/) { return false; }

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
