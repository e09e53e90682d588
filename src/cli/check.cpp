#include <unkern/analysis.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

using base::put;
using base::quote_json;

std::string findings_as_json(const Checked& result) {
  std::string text = "{\"findings\": [";
  std::string_view separator = "\n";
  for (const Finding& finding : result.findings) {
    put(text, std::exchange(separator, ",\n"), R"({"kernel": )", quote_json(finding.kernel),
        R"(, "id": ")", finding.id, R"(", "offset": )", finding.offset, R"(, "instruction": )",
        quote_json(finding.instruction), R"(, "other_offset": )", finding.other_offset,
        R"(, "kind": ")", finding.kind, R"(", "message": )", quote_json(finding.message), "}");
  }
  put(text, R"(], "kernels": )", result.kernels, R"(, "instructions": )", result.instructions,
      R"(, "unchecked": )", result.unchecked, "}\n");
  return text;
}

std::string findings_as_lines(const Checked& result) {
  std::string text;
  std::string_view id;
  for (const Finding& finding : result.findings) {
    if (std::exchange(id, finding.id) != finding.id)
      put(text, finding.id, " ", base::quote_name(finding.kernel), "\n");
    put(text, "  ", base::Hex{finding.offset}, ": ", finding.instruction, "\n    ", finding.kind,
        ": ", finding.message, "\n");
  }
  put(text, base::counted(result.kernels, "kernel"), ", ",
      base::counted(result.instructions, "instruction"), ", ",
      base::counted(result.findings.size(), "finding"), ", ", result.unchecked, " unchecked\n");
  return text;
}

class Check : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Find scheduling hazards in a binary or a listing",
                       {"unkern check kernel.sass", "unkern check libfoo.so --arch gfx942 --json"});
    add_input(arguments, file_, options_);
    arguments.flag("--json", json_, "Print JSON");
    table_.declare(arguments);
    add_output(arguments, output_);
  }

  Status run() override {
    options_.table = table_.load();
    const Checked result = check(load_code(file_, options_, Purpose::kAnalysis), options_);
    const Status status = write_result(output_, [&](const TextSink& sink) {
      sink(json_ ? findings_as_json(result) : findings_as_lines(result));
      return result.problems;
    });
    return status == Status::kSuccess && !result.findings.empty() ? Status::kFindings : status;
  }

 private:
  std::string file_;
  std::string output_;
  bool json_ = false;
  TableOption table_;
  DecodeOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace unkern::cli
