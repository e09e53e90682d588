#include <unkern/patch.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "input/impl.h"
#include "support/input_file.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

class Patch : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Put edited kernels back into a file",
                       {"unkern patch libfoo.so gemm.sass -o libfoo.patched.so",
                        "unkern patch app a.sass b.sass -o app",
                        "unkern patch libfoo.so --image 12 rebuilt.cubin -o libfoo.patched.so"});
    add_input(arguments, file_, options_, FileKind::kPatched);
    arguments
        .add("SRC", "", sources_,
             "Listings of kernels; or a cubin, code object or module listing, for a whole image")
        .required()
        .reads();
    add_scheduling(arguments, scheduling_);
    arguments.flag("--same", scheduling_.same,
                   "Refuse an edit that is not proved to compute the same");
    add_macros(arguments, macros_);
    table_.declare(arguments);
    arguments.add("-o,--output", "OUT", output_, "Where to write; it may be FILE")
        .required()
        .writes(FileKind::kPatched);
  }

  Status run() override {
    options_.table = table_.load();
    const Binary binary = Binary::load(file_);
    std::vector<InputFile> inputs;
    for (const std::string& path : sources_) inputs.push_back(InputFile::map(path));
    std::vector<Replacement> replacements;
    for (const InputFile& input : inputs)
      replacements.push_back({input.name(), as_text(input.bytes()), macros_});
    const Patched patched = binary.impl().file.use(
        [&](Bytes /*all*/) { return patch(binary, replacements, options_, scheduling_); });
    const auto& archs = options_.selection.archs;
    for (const InputFile& input : inputs) {
      input.check_unchanged();
      check_is_not_included(output_, input,
                            {.name = input.name(),
                             .default_arch = archs.size() == 1 ? archs[0] : "",
                             .table = options_.table,
                             .macros = macros_});
    }
    const bool has_other_names = replaces_one_of_several_links();
    patched.save(output_);
    if (has_other_names)
      print_note(printable(output_) + ": its other hard links keep the old contents");
    for (const std::string& note : patched.notes()) print_note(note);
    return Status::kSuccess;
  }

 private:
  bool replaces_one_of_several_links() const {
    std::error_code missing;
    return std::filesystem::equivalent(file_, output_, missing) &&
           std::filesystem::hard_link_count(output_, missing) > 1;
  }

  std::string file_;
  std::vector<std::string> sources_;
  std::string output_;
  TableOption table_;
  DecodeOptions options_;
  SchedulingOptions scheduling_;
  MacroOptions macros_;
};

}  // namespace

std::unique_ptr<Command> make_patch() { return std::make_unique<Patch>(); }

}  // namespace unkern::cli
