#include <unkern/patch.h>

#include "base/input_file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

class Patch : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Put edited kernels back into a file",
                       {"unkern patch libfoo.so gemm.sass -o libfoo.patched.so",
                        "unkern patch app a.sass b.sass -o app",
                        "unkern patch libfoo.so --image 12 rebuilt.cubin -o libfoo.patched.so"});
    add_input(arguments, file_, options_);
    arguments
        .add("SRC", "", sources_,
             "Listings of kernels; or a cubin, code object or module listing, for a whole image")
        .required();
    add_scheduling(arguments, scheduling_);
    table_.declare(arguments);
    arguments.add("-o,--output", "OUT", output_, "Where to write; it may be FILE").required();
  }

  Status run() override {
    options_.table = table_.load();
    const Binary binary = Binary::load(file_);
    const std::vector<base::InputFile> inputs(sources_.begin(), sources_.end());
    std::vector<Replacement> replacements;
    replacements.reserve(inputs.size());
    for (const base::InputFile& input : inputs)
      replacements.push_back({input.name(), as_text(input.bytes())});
    const Patched patched = patch(binary, replacements, options_, scheduling_);
    patched.save(output_);
    for (const std::string& note : patched.notes()) print_note(note);
    return Status::kSuccess;
  }

 private:
  std::string file_;
  std::vector<std::string> sources_;
  std::string output_;
  TableOption table_;
  DecodeOptions options_;
  SchedulingOptions scheduling_;
};

}  // namespace

std::unique_ptr<Command> make_patch() { return std::make_unique<Patch>(); }

}  // namespace unkern::cli
