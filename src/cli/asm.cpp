#include <unkern/assemble.h>

#include "base/input_file.h"
#include "base/output_file.h"
#include "cli/command.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

class Asm : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("asm", "Assemble a listing",
                       {"unkern asm --raw --arch sm_90 kernel.sass -o words.bin",
                        "echo 'NOP ;' | unkern asm --raw --arch sm_86 - -o - | xxd"});
    arguments.add("SRC", "", file_, "Lines in the source style; - is standard input").required();
    arguments.flag("--raw", raw_, "Write bare instruction bytes").required();
    arguments.add("--arch", "A", arch_, "The architecture");
    arguments.add("--base", "N", options_.base, "The address of the first instruction");
    table_.declare(arguments);
    arguments.add("-o,--output", "OUT", output_, "Where to write; - is standard output").required();
  }

  Status run() override {
    const Table table = table_.for_arch(arch_);
    const base::InputFile input(file_);
    options_.name = input.name();
    base::write_file(output_, as_text(assemble_raw(as_text(input.bytes()), table, options_)));
    return Status::kSuccess;
  }

 private:
  std::string file_;
  std::string output_;
  std::string arch_;
  bool raw_ = false;
  TableOption table_;
  AssembleOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_asm() { return std::make_unique<Asm>(); }

}  // namespace unkern::cli
