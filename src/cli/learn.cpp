#include <unistd.h>
#include <unkern/learn.h>

#include <cstdio>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

namespace unkern::cli {
namespace {

using base::counted;

constexpr std::string_view kClearLine = "\r\x1b[K";

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void draw_progress(const LearnProgress& progress) {
  constexpr std::size_t kWidth = 30;
  std::string bar(progress.opcodes_done * kWidth / std::max<std::size_t>(progress.opcodes, 1), '#');
  bar.resize(kWidth, '-');
  print(base::concat(kClearLine, "[", bar, "] ", progress.opcodes_done, " of ",
                     counted(progress.opcodes, "opcode"), ", ",
                     counted(progress.words_asked, "word"), " asked"));
}

class Learn : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("learn", "Learn a table by questioning nvdisasm",
                       {"unkern learn --arch sm_90 -o sm_90.table libcublas.so libcurand.so",
                        "unkern learn --arch sm_89 --table sm_86.table -o sm_89.table"});
    arguments.add("FILE", "", files_,
                  "Compiled code, which shows what the unprinted bits should be");
    arguments.add("--arch", "A", options_.arch, "The architecture").required();
    arguments.add("-o,--output", "TABLE", output_, "Where to write; an interrupted run resumes")
        .required();
    const Option start =
        arguments.add("--table", "OLD", start_, "Keep what still holds of this table");
    arguments.flag("--extend", options_.extend, "Write only what differs from it").needs(start);
    arguments.add("--oracle", "PROGRAM", options_.oracle, "The disassembler (default: nvdisasm)");
    arguments.add("-j,--jobs", "N", options_.threads, "Oracles at once (default: one a processor)");
  }

  Status run() override {
    options_.start = start_;
    for (const std::string& file : files_) options_.samples.push_back(Binary::load(file));
    const bool on_terminal = ::isatty(STDERR_FILENO) != 0;
    if (on_terminal) options_.progress = draw_progress;
    const LearnReport report = learn_table(options_, output_);
    if (on_terminal) print(kClearLine);

    for (const std::string& region : report.unexplained) {
      print_warning("no form explains the words with bits " + region + "; they will print raw");
    }
    if (!report.has_register_uses)
      print_warning("the oracle prints no life ranges, so operand widths are unknown");
    print(base::concat(options_.arch, ": ", counted(report.mnemonics, "mnemonic"), ", ",
                       counted(report.forms, "form"), ", ", report.compiled_forms,
                       " seen in compiled code; ", counted(report.words_asked, "word"), " asked"));
    if (report.resumed_opcodes != 0)
      print(", " + counted(report.resumed_opcodes, "opcode") + " resumed");
    print("\n");
    return Status::kSuccess;
  }

 private:
  std::vector<std::string> files_;
  std::string start_;
  std::string output_;
  LearnOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_learn() { return std::make_unique<Learn>(); }

}  // namespace unkern::cli
