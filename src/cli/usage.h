// What the commands declare, as plain values, and the documents that are made from it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace unkern::cli {

struct OptionUsage {
  std::vector<std::string> names;  // "-o", "--output"; none for a positional argument
  std::string value;               // what the help calls it; empty for a flag
  std::string help;
  std::vector<std::string> choices;  // empty if it takes any value
  bool is_required = false;
  bool repeats = false;

  bool is_positional() const { return names.empty(); }
};

struct Usage {
  std::string name;
  std::string summary;
  std::vector<OptionUsage> options;
  std::vector<std::string> examples;
  std::vector<Usage> commands;
};

std::string man_page(const Usage& program, std::string_view version);

std::string bash_completions(const Usage& program);
std::string zsh_completions(const Usage& program);
std::string fish_completions(const Usage& program);

}  // namespace unkern::cli
