#include <unkern/inventory.h>

#include "cli/colour.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

class Ls : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("ls", "List the kernels or images in a file",
                       {"unkern ls libfoo.so --arch sm_90 -k '*gemm*'",
                        "unkern ls libfoo.so --images", "unkern ls app --json"});
    add_input(arguments, file_, options_);
    arguments.flag("--images", options_.images_only, "List the images alone, unpacking nothing");
    arguments.flag("--json", options_.json, "Print JSON");
    add_output(arguments, output_);
  }

  Status run() override {
    const Binary binary = Binary::load(file_);
    return write_result(
        output_, [&](const TextSink& sink) { return list(binary, options_, sink); },
        options_.json ? nullptr : colour_table);
  }

 private:
  std::string file_;
  std::string output_;
  ListOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_ls() { return std::make_unique<Ls>(); }

}  // namespace unkern::cli
