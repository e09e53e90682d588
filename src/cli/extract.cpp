#include <unkern/inventory.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

class Extract : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe(
        "Write each image, unpacked, to its own file",
        {"unkern extract libfoo.so --arch sm_90 -o cubins", "unkern extract app --ptx -o images"});
    add_input(arguments, file_, options_);
    arguments.flag("--ptx", options_.ptx, "Write the PTX images too");
    arguments.add("-o,--output", "DIR", directory_, "Where to write; made if need be").required();
  }

  Status run() override {
    const Binary binary = Binary::load(file_);
    return write_result(
        "-", [&](const TextSink& sink) { return extract(binary, directory_, options_, sink); });
  }

 private:
  std::string file_;
  std::string directory_;
  ExtractOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_extract() { return std::make_unique<Extract>(); }

}  // namespace unkern::cli
