#include <unkern/analysis.h>

#include <atomic>

#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

constexpr std::string_view kFindingsStart = R"({"findings": [)";

/// Each starts with `more`.
std::string findings_as_json(const Checked& result, std::string_view more = "") {
  std::string text;
  std::string_view separator = "\n";
  for (const Finding& finding : result.findings) {
    put(text, std::exchange(separator, ",\n"), "{", more, R"("kernel": )",
        quote_json(finding.kernel), R"(, "id": ")", finding.id, R"(", "offset": )", finding.offset,
        R"(, "instruction": )", quote_json(finding.instruction), R"(, "other_offset": )",
        finding.other_offset, R"(, "kind": ")", finding.kind, R"(", "message": )",
        quote_json(finding.message), "}");
  }
  return text;
}

std::string findings_as_lines(const Checked& result) {
  std::string text;
  std::string_view id;
  for (const Finding& finding : result.findings) {
    if (std::exchange(id, finding.id) != finding.id)
      put(text, finding.id, " ", quote_name(finding.kernel), "\n");
    put(text, "  ", Hex{finding.offset}, ": ", finding.instruction, "\n    ", finding.kind, ": ",
        finding.message, "\n");
  }
  return text;
}

class Check : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Find scheduling hazards in a binary or a listing",
                       {"unkern check kernel.sass", "unkern check libfoo.so --arch gfx942 --json"});
    inputs_.declare(arguments, options_);
    arguments.flag("--json", json_, "Print JSON");
    table_.declare(arguments);
    add_output(arguments, output_);
  }

  Status run() override {
    options_.table = table_.load();
    const auto file = inputs_.open();
    const Status status = write_result(output_, [&](const TextSink& sink) {
      return file ? check_one(*file, sink) : check_several(sink);
    });
    return status == Status::kSuccess && findings_ != 0 ? Status::kFindings : status;
  }

 private:
  Problems check_one(const InputFile& file, const TextSink& sink) {
    const Checked result =
        check(load_code(file, inputs_.paths()[0], options_, Purpose::kAnalysis), options_);
    count(result);
    sink(json_ ? concat(kFindingsStart, findings_as_json(result), totals())
               : findings_as_lines(result) + totals());
    return result.problems;
  }

  Problems check_several(const TextSink& sink) {
    const auto run = [&](const Input& input, const TextSink& own) {
      const Checked result = check(input.binary, input.options);
      own(json_ ? findings_as_json(result, input.json_member() + ", ") : findings_as_lines(result));
      count(result);
      return result.problems;
    };
    Job job = json_ ? Job{.run = run, .start = kFindingsStart, .separator = ","}
                    : Job{.run = run, .heading = name_as_heading, .separator = "\n"};
    job.listings = Job::Listings::kAlsoFound;
    job.purpose = Purpose::kAnalysis;
    Problems problems = inputs_.for_each(options_, output_, job, sink);
    sink(json_ ? totals() : counted(files_, "file") + ", " + totals());
    return problems;
  }

  void count(const Checked& result) {
    ++files_;
    kernels_ += result.kernels;
    instructions_ += result.instructions;
    findings_ += result.findings.size();
    unchecked_ += result.unchecked;
  }

  std::string totals() const {
    if (json_) {
      return concat(R"(], "kernels": )", kernels_.load(), R"(, "instructions": )",
                    instructions_.load(), R"(, "unchecked": )", unchecked_.load(), "}\n");
    }
    return concat(counted(kernels_, "kernel"), ", ", counted(instructions_, "instruction"), ", ",
                  counted(findings_, "finding"), ", ", unchecked_.load(), " unchecked\n");
  }

  std::atomic<std::uint64_t> files_;
  std::atomic<std::uint64_t> kernels_;
  std::atomic<std::uint64_t> instructions_;
  std::atomic<std::uint64_t> findings_;
  std::atomic<std::uint64_t> unchecked_;

  Inputs inputs_;
  std::string output_;
  bool json_ = false;
  TableOption table_;
  DecodeOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace unkern::cli
