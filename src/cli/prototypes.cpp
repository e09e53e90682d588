#include <unkern/prototypes.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "input/files.h"
#include "object/elf/file.h"

namespace unkern::cli {
namespace {

class RecoverPrototypes : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Write a C header for the exports that no header declares",
                       {"unkern prototypes libcublasLt.so --header cublasLt.h -o internal.h",
                        "unkern prototypes libfoo.so -k 'foo_private_*' --json"});
    arguments.add("LIB", "", library_, "A shared library for x86-64; it is only read")
        .required()
        .reads();
    arguments.add("--header", "H", headers_, "Leave out the exports that this header declares")
        .reads();
    arguments.add("-I", "DIR", include_folders_, "Look for headers here too");
    arguments.add("-k,--name", "NAME", options_.names,
                  "Select exports by mangled name, demangled name or glob");
    const Option json = arguments.flag("--json", json_, "Print JSON");
    arguments
        .add("--macro", "NAME", macro_, "Put this macro, such as CUBLASWINAPI, on each function")
        .excludes(json);
    arguments.add("-j,--jobs", "N", threads_, "Accepted as by the other commands; one is enough");
    add_output(arguments, output_);
  }

  Status run() override {
    options_.declarations = read_declarations(headers_, include_folders_);
    const auto is_host_code = [](const InputFile& file) {
      return elf::peek_machine(file.bytes()) == EM_X86_64;
    };
    const InputFile library = input::open_one(library_, {"x86-64 code", is_host_code});
    const Prototypes found = library.use(
        [&](Bytes bytes) { return recover_prototypes(bytes, library.name(), options_); });
    return write_result(output_, [&](const TextSink& sink) {
      sink(json_ ? to_json(found) : to_header(found, options_.declarations, macro_));
      return found.problems;
    });
  }

 private:
  std::string library_;
  std::vector<std::string> headers_;
  std::vector<std::string> include_folders_;
  std::string macro_;
  std::string output_;
  bool json_ = false;
  unsigned threads_ = 0;
  PrototypeOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_prototypes() { return std::make_unique<RecoverPrototypes>(); }

}  // namespace unkern::cli
