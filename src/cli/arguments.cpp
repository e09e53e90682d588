#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "cli/command.h"
#include "cli/usage.h"
#include "support/fail.h"
#include "support/output_file.h"
#include "support/strings.h"

namespace unkern::cli {
namespace {

constexpr const char* kVersion = "unkern " UNKERN_VERSION;
constexpr const char* kSummary = "Takes GPU binaries apart into editable text, and back.";
constexpr const char* kFooter = R"(Examples:
  unkern ls libfoo.so
  unkern dis libfoo.so --arch sm_90 -k '*gemm*'
  unkern verify libfoo.so

`unkern COMMAND --help` has more. Exit status: 0 success, 1 differences, 2 bad input or usage.)";

OptionUsage usage_of(const CLI::Option& option) {
  OptionUsage usage{.help = option.get_description(),
                    .is_required = option.get_required(),
                    .repeats = option.get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll};
  for (const std::string& name : option.get_snames()) usage.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) usage.names.push_back("--" + name);

  const std::string type = option.get_type_name();  // with choices, it is "S:{source,llvm}"
  std::string_view rest = type;
  usage.value = usage.is_positional() ? option.get_name() : take_until(rest, ':');
  if (rest.starts_with('{')) {
    for (const auto choice : split(rest.substr(1, rest.size() - 2), ','))
      usage.choices.emplace_back(choice);
  }
  return usage;
}

Usage usage_of(const CLI::App& app) {
  Usage usage{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) usage.options.push_back(usage_of(*option));
  const std::string footer = app.get_footer();
  for (const std::string_view line : split(footer, '\n')) {
    if (line.starts_with(' ')) usage.examples.emplace_back(trim(line));
  }
  for (const CLI::App* command : app.get_subcommands({}))
    usage.commands.push_back(usage_of(*command));
  return usage;
}

std::string generate(std::string_view what, const Usage& program) {
  if (what == "man") return man_page(program, kVersion);
  if (what == "bash") return bash_completions(program);
  return what == "zsh" ? zsh_completions(program) : fish_completions(program);
}

// CLI11 would take a word such as [a,b] apart. Returns the number of words that are left for it.
int cut_behind_program(int argc, const char* const* argv, std::vector<std::string>& rest) {
  const int dashes = std::find(argv, argv + argc, std::string_view("--")) - argv;
  const int left = std::min(dashes + 2, argc);
  rest.assign(argv + left, argv + argc);
  return left;
}

}  // namespace

Option Option::required() const { return {*option_->required(), *roles_}; }
Option Option::needs(Option other) const { return {*option_->needs(other.option_), *roles_}; }
Option Option::excludes(Option other) const { return {*option_->excludes(other.option_), *roles_}; }

Option Option::one_of(const std::vector<std::string>& values) const {
  return {*option_->check(CLI::IsMember(values)), *roles_};
}

Option Option::repeatable() const {
  // Each use of a named option takes one value, so that FILE may follow it.
  if (option_->get_positional()) option_->expected(1, -1)->allow_extra_args();
  return {*option_->take_all(), *roles_};
}

Option Option::reads(FileKind kind) const {
  option_->each([roles = roles_, kind](const std::string& path) { roles->add_input(path, kind); });
  return *this;
}

Option Option::writes(FileKind kind) const {
  option_->each([roles = roles_, kind](const std::string& path) { roles->add_output(path, kind); });
  return *this;
}

void Arguments::describe(const char* summary, const std::vector<const char*>& examples) {
  app_.description(summary)->footer("Examples:\n  " + join(examples, "\n  "));
}

Option Arguments::flag(const char* names, bool& target, const char* help) {
  const auto set = [&target] { target = true; };
  return {*app_.add_flag_callback(names, set, help), roles_};
}

Option Arguments::add_option(const char* names, const char* value,
                             const std::function<void(const std::string&)>& store,
                             const char* help) {
  const auto store_all = [store](const CLI::results_t& texts) {
    for (const std::string& text : texts) store(text);
    return true;
  };
  return {*app_.add_option(names, store_all, help)->type_name(value), roles_};
}

// CLI11 would read 010 as octal, and -1 as a large number.
std::uint64_t Arguments::to_number(const char* names, std::string_view text, std::uint64_t most) {
  const auto number = parse_unsigned(text);
  if (!number || *number > most)
    throw CLI::ValidationError(names, concat("'", text, "' is not a number in range"));
  return *number;
}

Command* parse_command_line(std::span<const NamedCommand> commands, int argc,
                            const char* const* argv) {
  CLI::App app(kSummary, "unkern");
  app.set_version_flag("--version", kVersion)->description("Print the version");
  std::string document;
  FileRoles roles;
  Arguments(app, roles)
      .add("--generate", "WHAT", document, "Print the manual page, or a shell's completions")
      .one_of({"man", "bash", "zsh", "fish"});
  app.footer(kFooter)->require_subcommand(0, 1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");

  // Declaring them all would take longer than printing a small kernel does.
  const auto named = std::ranges::find(commands, argc > 1 ? argv[1] : "", &NamedCommand::name);
  if (named != commands.end()) {
    commands = {named, 1};
    if (auto* rest = named->command->program_arguments())
      argc = cut_behind_program(argc, argv, *rest);
  }

  Command* chosen = nullptr;
  for (const auto& [name, command] : commands) {
    CLI::App& sub = *app.add_subcommand(name)->group("Commands");
    Arguments arguments(sub, roles);
    command->declare(arguments);
    sub.preparse_callback([&chosen, own = command.get()](std::size_t) { chosen = own; });
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::string name = chosen == nullptr ? "" : app.get_subcommands().at(0)->get_name() + " ";
    fail(printable(error.what()), "\nsee `unkern ", name, "--help`");
  }
  if (!document.empty()) {
    if (chosen != nullptr) fail("--generate takes no command");
    write_file("-", generate(document, usage_of(app)));
    return nullptr;
  }
  if (chosen == nullptr) fail("no command given\n", app.help());
  roles.check();
  return chosen;
}

}  // namespace unkern::cli
