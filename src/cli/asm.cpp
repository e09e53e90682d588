#include <unkern/assemble.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "support/input_file.h"
#include "support/output_file.h"

namespace unkern::cli {
namespace {

class Asm : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Assemble a listing into a cubin or a code object, or into bare bytes",
                       {"unkern asm module.sass -o module.cubin",
                        "unkern asm --raw --arch sm_90 kernel.sass -o words.bin",
                        "echo 'NOP ;' | unkern asm --raw --arch sm_86 - -o - | xxd"});
    arguments.add("SRC", "", file_, "A module or kernel listing; - is standard input")
        .required()
        .reads();
    const Option raw = arguments.flag("--raw", raw_, "Write bare instruction bytes");
    arguments.add("--arch", "A", options_.default_arch,
                  "The architecture, if the listing has no .target line");
    arguments.add("--base", "N", options_.base, "The address of the first instruction").needs(raw);
    arguments.flag("--wave64", options_.wave64, "They are AMD code for wave64").needs(raw);
    arguments.add("-j,--jobs", "N", options_.threads, "Threads (default: all)");
    add_scheduling(arguments, options_.scheduling);
    add_macros(arguments, options_.macros);
    table_.declare(arguments);
    arguments.add("-o,--output", "OUT", output_, "Where to write; - is standard output")
        .required()
        .writes();
  }

  Status run() override {
    options_.table = table_.load();
    options_.only_default_arch = !options_.default_arch.empty();
    if (options_.only_default_arch) table_.for_arch(options_.default_arch);
    const InputFile input = InputFile::map(file_);
    options_.name = input.name();
    const Assembly assembly = input.use([&](Bytes bytes) {
      const std::string_view text = as_text(bytes);
      return raw_ ? Assembly{assemble_raw(text, options_)} : assemble(text, options_);
    });
    check_is_not_included(output_, input, options_);
    write_file(output_, as_text(assembly.bytes));
    for (const std::string& note : assembly.notes) print_note(note);
    return Status::kSuccess;
  }

 private:
  std::string file_;
  std::string output_;
  bool raw_ = false;
  TableOption table_;
  AssembleOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_asm() { return std::make_unique<Asm>(); }

}  // namespace unkern::cli
