#include <algorithm>

#include <unkern/table.h>

#include "cli/usage.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

/// What a shell can offer for an option's value.
struct Offer {
  std::vector<std::string> words;
  bool files = false;
};

Offer offer_for(const OptionUsage& option) {
  if (!option.choices.empty()) return {option.choices};
  if (option.value == "A") {
    Offer archs;
    for (const Table& table : Table::all_built_in()) archs.words.emplace_back(table.arch());
    return archs;
  }
  constexpr std::string_view kNoPaths[] = {"", "GPU", "ID", "MNEMONIC", "N", "NAME", "V"};
  return {.files = std::ranges::count(kNoPaths, option.value) == 0};
}

bool takes_files(const Usage& usage) {
  return std::ranges::any_of(usage.options, [](const OptionUsage& option) {
    return option.is_positional() && offer_for(option).files;
  });
}

std::string with_backslashes(std::string_view text, std::string_view before) {
  std::string out;
  for (const char c : text) {
    if (before.find(c) != std::string_view::npos) out += '\\';
    out += c;
  }
  return out;
}

/// One word, in any of the three shells. In fish, a backslash would be special between the quotes.
std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) {
    word += c == '\'' || c == '\\' ? std::string{'\'', '\\', c, '\''} : std::string{c};
  }
  return word + "'";
}

void put_bash_case(const Usage& usage, std::string_view pattern, std::string& out) {
  std::vector<std::string> names;
  std::vector<std::string> commands;
  for (const Usage& command : usage.commands) commands.push_back(command.name);
  put(out, "    ", pattern, ")\n      case $previous in\n");
  for (const OptionUsage& option : usage.options) {
    names.insert(names.end(), option.names.begin(), option.names.end());
    if (option.is_positional() || option.value.empty()) continue;
    const Offer offer = offer_for(option);
    put(out, "        ", join(option.names, "|"), ") ",
        offer.files ? "files=1" : "words=" + shell_word(join(offer.words, " ")), " ;;\n");
  }
  put(out, "        *) [[ $current == -* ]] && words=", shell_word(join(names, " ")), " || ",
      takes_files(usage) ? "files=1" : "words=" + shell_word(join(commands, " ")),
      " ;;\n      esac ;;\n");
}

void put_zsh_options(const Usage& usage, std::string& out) {
  for (const OptionUsage& option : usage.options) {
    const Offer offer = offer_for(option);
    const std::string action = offer.files           ? "_files"
                               : offer.words.empty() ? " "
                                                     : concat("(", join(offer.words, " "), ")");
    const std::string value = option.value.empty() ? "" : concat(":", option.value, ":", action);
    const std::string_view repeats = option.repeats ? "*" : "";
    if (option.is_positional()) put(out, " \\\n    ", shell_word(concat(repeats, value)));
    for (const std::string& name : option.names) {
      const std::string_view joint = value.empty() ? "" : name.starts_with("--") ? "=" : "+";
      const std::string help = with_backslashes(option.help, "[]:\\");
      put(out, " \\\n    ", shell_word(concat(repeats, name, joint, "[", help, "]", value)));
    }
  }
}

void put_fish_options(const Usage& usage, const std::string& start, std::string& out) {
  if (takes_files(usage)) put(out, start, " -F\n");
  for (const OptionUsage& option : usage.options) {
    if (option.is_positional()) continue;
    out += start;
    for (const std::string& name : option.names)
      out += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    const Offer offer = offer_for(option);
    if (!option.value.empty()) out += offer.files ? " -r -F" : " -x";
    if (!offer.words.empty()) put(out, " -a ", shell_word(join(offer.words, " ")));
    put(out, " -d ", shell_word(option.help), "\n");
  }
}

}  // namespace

std::string bash_completions(const Usage& program) {
  std::string out = R"sh(_unkern() {
  local current=$2 previous=$3 command= words= files=
  ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
  case $command in
)sh";
  for (const Usage& command : program.commands) put_bash_case(command, command.name, out);
  put_bash_case(program, "*", out);
  return out + R"sh(  esac
  [[ $files ]] && compopt -o default
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -F _unkern unkern
)sh";
}

std::string zsh_completions(const Usage& program) {
  std::string out = "#compdef unkern\n\nlocal context state state_descr line\n";
  out += "local -A opt_args\nlocal -a commands=(\n";
  for (const Usage& command : program.commands)
    put(out, "  ", shell_word(concat(command.name, ":", command.summary)), "\n");
  out += ")\n\n_arguments";
  put_zsh_options(program, out);
  out += " \\\n    ':command:{_describe command commands}' '*:: :->arguments' && return\n\n";
  out += "[[ $state == arguments ]] && case $line[1] in\n";
  for (const Usage& command : program.commands) {
    put(out, "  ", command.name, ") _arguments");
    put_zsh_options(command, out);
    out += " ;;\n";
  }
  return out + "esac\n";
}

std::string fish_completions(const Usage& program) {
  const std::string first = "complete -c unkern -n __fish_use_subcommand";
  std::string out = "complete -c unkern -f\n";
  put_fish_options(program, first, out);
  for (const Usage& command : program.commands) {
    put(out, "\n", first, " -a ", command.name, " -d ", shell_word(command.summary), "\n");
    put_fish_options(
        command, concat("complete -c unkern -n '__fish_seen_subcommand_from ", command.name, "'"),
        out);
  }
  return out;
}

}  // namespace unkern::cli
