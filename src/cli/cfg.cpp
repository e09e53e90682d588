#include <unkern/analysis.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared_options.h"

namespace unkern::cli {
namespace {

class Cfg : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Show blocks, edges, loops and calls",
                       {"unkern cfg libfoo.so --arch sm_90 -k '*gemm*' --live",
                        "unkern cfg kernel.sass --format dot | dot -Tsvg > kernel.svg"});
    add_input(arguments, file_, options_);
    arguments.add("--format", "F", format_, "The default is text").one_of({"text", "dot", "json"});
    arguments.flag("--live", options_.live,
                   "Add the registers that are live where each block starts");
    table_.declare(arguments);
    add_output(arguments, output_);
  }

  Status run() override {
    if (format_ == "dot") options_.format = GraphFormat::kDot;
    if (format_ == "json") options_.format = GraphFormat::kJson;
    options_.table = table_.load();
    const Binary binary = load_code(file_, options_, Purpose::kAnalysis);
    return write_result(output_,
                        [&](const TextSink& sink) { return print_graphs(binary, options_, sink); });
  }

 private:
  std::string file_;
  std::string output_;
  std::string format_;
  TableOption table_;
  GraphOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_cfg() { return std::make_unique<Cfg>(); }

}  // namespace unkern::cli
