#include <unkern/table.h>

#include "cli/command.h"
#include "cli/shared_options.h"
#include "support/json.h"
#include "support/output_file.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

std::string as_json(const std::vector<Table>& tables) {
  TextBuffer out;
  JsonWriter json(out);
  json.begin_object().key("archs").begin_array();
  for (const Table& table : tables) {
    json.line("  ").begin_object().member("name", table.arch()).member("oracle", table.oracle());
    json.member("mnemonics", table.mnemonics().size()).member("forms", table.form_count());
    json.end_object();
  }
  json.line().end_array().end_document();
  return std::string(out.view());
}

std::string as_lines(const std::vector<Table>& tables) {
  std::string text = "ARCH            MNEMONICS  FORMS  CHECKED AGAINST\n";
  for (const Table& table : tables) {
    put(text, padded(table.arch(), -15), padded(concat(table.mnemonics().size()), 10),
        padded(concat(table.form_count()), 7), "  ", table.oracle(), "\n");
  }
  return text;
}

class Archs : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("List the architectures that are built in",
                       {"unkern archs", "unkern archs --json"});
    arguments.flag("--json", json_, "Print JSON");
    add_output(arguments, output_);
  }

  Status run() override {
    write_file(output_, (json_ ? as_json : as_lines)(Table::all_built_in()));
    return Status::kSuccess;
  }

 private:
  bool json_ = false;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_archs() { return std::make_unique<Archs>(); }

}  // namespace unkern::cli
