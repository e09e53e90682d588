#include <unkern/verify.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

using base::counted;

std::string as_json(const Verification& result) {
  return base::concat(R"({"images": )", result.images, R"(, "kernels": )", result.kernels,
                      R"(, "instructions": )", result.instructions, R"(, "raw": )", result.raw,
                      R"(, "differences": )", result.differences, "}\n");
}

std::string as_lines(const Verification& result) {
  return base::concat(
      result.findings, counted(result.images, "image"), ", ", counted(result.kernels, "kernel"),
      ", ", counted(result.instructions, "instruction"), ", ", counted(result.raw, "raw word"),
      ", ", counted(result.differences, "difference"), "\n");
}

class Verify : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Disassemble, assemble again and compare the bytes",
                       {"unkern verify libfoo.so", "unkern verify app --arch sm_120 --json"});
    add_input(arguments, file_, options_);
    arguments.flag("--json", json_, "Print JSON");
    table_.declare(arguments);
    add_output(arguments, output_);
  }

  Status run() override {
    options_.table = table_.load();
    const Verification result = verify(Binary::load(file_), options_);
    const Status status = write_result(output_, [&](const TextSink& sink) {
      sink(json_ ? as_json(result) : as_lines(result));
      return result.problems;
    });
    return status == Status::kSuccess && result.differences != 0 ? Status::kFindings : status;
  }

 private:
  std::string file_;
  std::string output_;
  bool json_ = false;
  TableOption table_;
  DecodeOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_verify() { return std::make_unique<Verify>(); }

}  // namespace unkern::cli
