#include <unkern/analysis.h>
#include <unkern/inventory.h>

#include "base/fail.h"
#include "cli/colour.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

class Ls : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("List the kernels or images in a file",
                       {"unkern ls libfoo.so --arch sm_90 -k '*gemm*'",
                        "unkern ls libfoo.so --images", "unkern ls app --json"});
    add_input(arguments, file_, options_);
    const Option images = arguments.flag("--images", options_.images_only,
                                         "List the images alone, unpacking nothing");
    arguments.add("--uses", "MNEMONIC", uses_, "Only the kernels that hold such an instruction")
        .excludes(images);
    arguments.flag("--json", options_.json, "Print JSON");
    add_output(arguments, output_);
  }

  Status run() override {
    const Binary binary = Binary::load(file_);
    Uses uses;
    if (!uses_.empty()) {
      uses = find_uses(binary, {options_}, uses_);
      if (uses.ids.empty()) {
        report(uses.problems);
        base::fail(binary.name(), ": no selected kernel holds ", base::printable(uses_));
      }
      options_.selection = {.ids = std::move(uses.ids)};
    }
    const Status status = write_result(
        output_, [&](const TextSink& sink) { return list(binary, options_, sink); },
        options_.json ? nullptr : colour_table);
    return std::max(status, report(uses.problems));
  }

 private:
  std::string file_;
  std::string output_;
  std::string uses_;
  ListOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_ls() { return std::make_unique<Ls>(); }

}  // namespace unkern::cli
