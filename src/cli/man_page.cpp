#include "cli/usage.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

constexpr std::string_view kDescription = R"(.SH DESCRIPTION
.I FILE
is anything that holds NVIDIA or AMD GPU code; its kind is read from its bytes.
Commands that take several also take folders, wheels and zip archives.
.I a.whl/b.so
is a member of an archive.
An
.I image
is one piece of device code in it, numbered from 0.
A
.I kernel
is a function in an image.
.PP
Results go to standard output or
.BR \-o ,
and messages to standard error.
An output file appears whole or not at all, and replaces no input but the FILE of patch.
)";

constexpr std::string_view kClosing = R"(.SH EXIT STATUS
0 for success, 1 for findings or differences, 2 for bad input or usage.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns off colour, which is otherwise used on a terminal.
)";

/// Keeps `text` from being read as a request, and its ASCII from being typeset.
std::string roff(std::string_view text) {
  constexpr std::string_view kSpecial = "\\-'`";
  constexpr std::string_view kEscapes[] = {"\\e", "\\-", "\\(aq", "\\(ga"};
  std::string out = text.starts_with('.') ? "\\&" : "";
  for (const char c : text) {
    const std::size_t at = kSpecial.find(c);
    out += at < kSpecial.size() ? kEscapes[at] : std::string_view(&c, 1);
  }
  return out;
}

std::string roff_spelling(const OptionUsage& option) {
  const std::string value = option.choices.empty() ? option.value : join(option.choices, "|");
  std::vector<std::string> parts;
  if (!option.is_positional()) parts.push_back("\\fB" + roff(join(option.names, ", ")));
  if (!value.empty()) parts.push_back("\\fI" + roff(value));
  return join(parts, " ") + "\\fR";
}

void put_synopsis(const Usage& program, const Usage& command, std::string& out) {
  put(out, ".B ", program.name, " ", command.name, "\n[\\fIoptions\\fR]");
  for (OptionUsage option : command.options) {
    if (!option.is_positional() && !option.is_required) continue;
    const bool is_list = option.is_positional() && option.repeats;
    option.names.resize(option.is_positional() ? 0 : 1);
    const std::string spelling = roff_spelling(option) + (is_list ? "..." : "");
    put(out, " ", option.is_required ? spelling : "[" + spelling + "]");
  }
  out += "\n";
}

void put_options_and_examples(const Usage& usage, std::string& out) {
  for (const OptionUsage& option : usage.options) {
    put(out, ".TP\n", roff_spelling(option), "\n", roff(option.help), ".",
        option.repeats && !option.is_positional() ? " May be repeated.\n" : "\n");
  }
  out += ".PP\n.EX\n";
  for (const std::string& example : usage.examples) put(out, roff(example), "\n");
  out += ".EE\n";
}

}  // namespace

std::string man_page(const Usage& program, std::string_view version) {
  std::string out;
  put(out, ".TH UNKERN 1 \"\" \"", version, "\"\n.nh\n.ad l\n");
  put(out, ".SH NAME\n", program.name, " \\- ", roff(program.summary), "\n.SH SYNOPSIS\n");
  for (const Usage& command : program.commands) {
    put_synopsis(program, command, out);
    out += ".br\n";
  }
  put(out, kDescription, ".SH OPTIONS\n");
  put_options_and_examples(program, out);
  out += ".SH COMMANDS\n";
  for (const Usage& command : program.commands) {
    put(out, ".SS ", command.name, "\n", roff(command.summary), ".\n");
    put_options_and_examples(command, out);
  }
  return out.append(kClosing);
}

}  // namespace unkern::cli
