// Which names a header declares. After the preprocessor this takes no parser: a name that stands
// outside all braces and parameter lists is one that the header introduces or relies on.

#include <unkern/prototypes.h>

#include "support/fail.h"
#include "support/input_file.h"
#include "support/process.h"
#include "support/strings.h"
#include "tools/prototypes/identifier.h"

namespace unkern::prototypes {
namespace {

// Identifiers, numbers, literals and single signs. The lines that -dD leaves define `macros`.
std::vector<std::string_view> split_tokens(std::string_view text, Declarations::Names& macros) {
  const auto word_at = [&](std::size_t at) {
    std::size_t end = at = std::min(at, text.size());
    while (end < text.size() && (is_in_identifier(text[end]) || text[end] == '$' || text[end] < 0))
      ++end;
    return text.substr(at, end - at);
  };
  std::vector<std::string_view> tokens;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    end = at + std::max<std::size_t>(word_at(at).size(), 1);
    if (text[at] == '#') {
      const std::string_view directive = word_at(at + 1);
      const std::string name(word_at(at + 2 + directive.size()));
      if (directive == "define") macros.insert(name);
      if (directive == "undef") macros.erase(name);
      end = text.find('\n', at);
      continue;
    }
    if (text[at] == '"' || text[at] == '\'') {
      while (end < text.size() && text[end] != text[at] && text[end] != '\n')
        end += text[end] == '\\' ? 2 : 1;
      ++end;
    }
    if (text[at] > ' ' || text[at] < 0) tokens.push_back(text.substr(at, end - at));
  }
  return tokens;
}

class DeclarationReader {
 public:
  DeclarationReader(std::vector<std::string_view> tokens, Declarations& found)
      : tokens_(std::move(tokens)), found_(found) {}

  void run() {
    for (; at_ < tokens_.size(); ++at_) {
      const std::string_view token = tokens_[at_];
      if (token == "{" && near(-2) == "extern") continue;  // its `}` finds nothing open
      if (token == "{") {
        braces_.push_back(near(-1) == "enum" || near(-2) == "enum");
      } else if (token == "}") {
        if (!braces_.empty()) braces_.pop_back();
      } else if (!braces_.empty()) {
        if (braces_.back() && (near(-1) == "{" || near(-1) == ",")) found_.reserved.emplace(token);
      } else {
        take_at_file_scope(token);
      }
    }
  }

 private:
  std::string_view near(std::ptrdiff_t distance) const {
    return at_ + distance < tokens_.size() ? tokens_[at_ + distance] : "";
  }

  void take_at_file_scope(std::string_view token) {
    if (token == "(") {
      // Those of `(*name)` and `(name)(…)` only group. Others hold parameters or attributes.
      const bool groups = near(1) == "*" || (near(2) == ")" && near(3) == "(");
      if (lists_ != 0 || !groups) ++lists_;
    } else if (token == ")") {
      if (lists_ != 0) --lists_;
    } else if (token == ";" || token == "typedef") {
      is_typedef_ = token == "typedef";
      lists_ = 0;
    } else if ((token == "asm" || token == "__asm" || token == "__asm__") && near(1) == "(") {
      std::string label;
      for (int i = 2; near(i).size() > 1 && near(i).starts_with('"'); ++i)
        label += near(i).substr(1, near(i).size() - 2);
      found_.declared.insert(label);
    } else if (lists_ == 0 && (token.size() > 1 || is_identifier(token)) && token[0] != '"') {
      const bool is_tag = near(-1) == "struct" || near(-1) == "union" || near(-1) == "enum";
      if (!is_tag) (is_typedef_ ? found_.reserved : found_.declared).emplace(token);
    }
  }

  std::vector<std::string_view> tokens_;
  Declarations& found_;
  std::size_t at_ = 0;
  std::vector<bool> braces_;  // whether each that is open is an enumeration's
  std::size_t lists_ = 0;
  bool is_typedef_ = false;
};

// Neither an option nor a file of options, whatever it starts with.
std::string as_path_argument(const std::string& path) {
  return path.starts_with('-') || path.starts_with('@') ? "./" + path : path;
}

Outcome preprocess(const std::string& language, const std::vector<std::string>& headers,
                   const std::vector<std::string>& include_folders) {
  std::vector<std::string> command = {"cc", "-E", "-P", "-dD", "-w", "-x", language, "-"};
  for (const std::string& folder : include_folders)
    command.insert(command.end(), {"-I", as_path_argument(folder)});
  for (const std::string& header : headers) {
    // Vendors include their neighbours in angle brackets.
    const std::filesystem::path path = as_path_argument(header);
    command.insert(command.end(), {"-idirafter", path.has_parent_path() ? path.parent_path() : ".",
                                   "-include", path});
  }
  // Some input, since the time that a program is given grows with that.
  return run_program(command, as_bytes("\n"));
}

}  // namespace
}  // namespace unkern::prototypes

namespace unkern {

Declarations read_declarations(const std::vector<std::string>& headers,
                               const std::vector<std::string>& include_folders) {
  if (headers.empty()) return {};
  for (const std::string& header : headers) {
    if (std::filesystem::is_regular_file(header) &&
        as_text(InputFile(header).bytes()).find('\0') != std::string_view::npos)
      fail(printable(header), ": is no C header, since it has a zero byte");
  }
  // Some functions are declared for only one of the languages, and some headers are.
  const Outcome outcomes[] = {prototypes::preprocess("c", headers, include_folders),
                              prototypes::preprocess("c++", headers, include_folders)};
  if (std::ranges::none_of(outcomes, &Outcome::succeeded)) {
    std::string message = concat(printable(join(headers, ", ")), ": the C preprocessor failed:");
    for (std::string_view rest = outcomes[0].errors; !rest.empty();)
      put(message, "\n  ", printable(take_until(rest, '\n')));
    fail(message);
  }
  Declarations found;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.succeeded) continue;
    Declarations::Names macros;
    prototypes::DeclarationReader(prototypes::split_tokens(outcome.output, macros), found).run();
    found.macros.merge(macros);
  }
  return found;
}

}  // namespace unkern
