// The little of CLI11 that the commands need. Its header takes long to compile, so only
// arguments.cpp includes it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/file_roles.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace unkern::cli {

class Option {
 public:
  Option(CLI::Option& option, FileRoles& roles) : option_(&option), roles_(&roles) {}

  Option required() const;
  Option needs(Option other) const;
  Option excludes(Option other) const;
  Option one_of(const std::vector<std::string>& values) const;
  Option repeatable() const;

  /// Every option whose values are paths says so, which keeps outputs from replacing inputs.
  Option reads(FileKind kind = FileKind::kOther) const;
  Option writes(FileKind kind = FileKind::kOther) const;

 private:
  CLI::Option* option_;
  FileRoles* roles_;
};

/// One command's arguments. `names` is "-o,--output", or "FILE" for a positional argument;
/// `value` is what the help calls an option's value. Numbers are decimal or 0x hexadecimal.
class Arguments {
 public:
  Arguments(CLI::App& app, FileRoles& roles) : app_(app), roles_(roles) {}

  void describe(const char* summary, const std::vector<const char*>& examples);

  Option flag(const char* names, bool& target, const char* help);
  template <typename T>
  Option add(const char* names, const char* value, T& target, const char* help) {
    const auto store = [&target, names](const std::string& text) {
      target = parse<T>(names, text);
    };
    return add_option(names, value, store, help);
  }
  /// This one may be repeated.
  template <typename T>
  Option add(const char* names, const char* value, std::vector<T>& target, const char* help) {
    const auto store = [&target, names](const std::string& text) {
      target.push_back(parse<T>(names, text));
    };
    return add_option(names, value, store, help).repeatable();
  }
  /// `store` takes each value as it is written.
  Option add_option(const char* names, const char* value,
                    const std::function<void(const std::string&)>& store, const char* help);

 private:
  template <typename T>
  static T parse(const char* names, const std::string& text) {
    if constexpr (std::integral<T>) {
      return to_number(names, text, std::numeric_limits<T>::max());
    } else {
      return text;
    }
  }
  static std::uint64_t to_number(const char* names, std::string_view text, std::uint64_t most);

  CLI::App& app_;
  FileRoles& roles_;
};

class Command;

struct NamedCommand {
  std::string name;
  std::unique_ptr<Command> command;
};

/// The command that the line names, with its options filled in. Null if the line asked for help,
/// the version or a document, which has then been printed. Throws Error for bad usage, and if
/// an output would replace an input.
Command* parse_command_line(std::span<const NamedCommand> commands, int argc,
                            const char* const* argv);

}  // namespace unkern::cli
