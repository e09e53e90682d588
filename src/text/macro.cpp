#include "text/macro.h"

#include "text/line_reader.h"

namespace unkern {
namespace {

constexpr std::size_t kMostMacroParameters = 256;

// Blanks around these do not end an argument. `%` is not among them.
constexpr auto kJoinsArgument = character_table("+-~/*=|^&!<>");

std::string_view leading_word(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_in_bare_name)};
}

bool starts_with_assignment(std::string_view text) {
  return text.starts_with('=') && !text.starts_with("==");
}

// The size of the operator that starts the text; 0 if none does.
std::size_t operator_size(std::string_view text) {
  if (leading_word(text) == ".") return 1;
  if (text.empty() || !kJoinsArgument[static_cast<unsigned char>(text[0])]) return 0;
  return text.size() > 1 && text[1] == '=' && std::string_view("=!<>").find(text[0]) < 4 ? 2 : 1;
}

// An argument ends at a comma or a blank outside round brackets. A string loses its quotes.
std::string take_argument(std::string_view& rest) {
  std::string argument;
  unsigned depth = 0;
  while (!rest.empty()) {
    if (starts_with_assignment(rest)) blame(rest.data(), "an argument with `=` needs quotes");
    if (depth == 0) {
      const bool has_blank = is_blank(rest[0]);
      rest = trim(rest);
      if (const std::size_t size = operator_size(rest); size != 0) {
        argument += rest.substr(0, size);
        rest = trim(rest.substr(size));
        continue;
      }
      if (has_blank || rest.starts_with(',')) break;
    }
    std::size_t size = std::max({name_size(rest), operator_size(rest), std::size_t{1}});
    if (rest[0] == '\'' && rest.size() > 2)
      size = std::min<std::size_t>(rest[1] == '\\' ? 4 : 3, rest.size());
    if (rest[0] == '"' && size == 1) blame(rest.data(), "this string is never closed");
    if (rest[0] == '(') ++depth;
    if (rest[0] == ')' && depth != 0) --depth;
    argument += rest[0] == '"' ? rest.substr(1, size - 2) : rest.substr(0, size);
    rest.remove_prefix(size);
  }
  if (depth != 0) blame(rest.data(), "expected `)`");
  return argument;
}

// `<text>`, in which `!` escapes the next character.
std::optional<std::string> take_angle_string(std::string_view& rest) {
  std::string text;
  for (std::size_t at = 1; rest.starts_with('<') && at < rest.size(); ++at) {
    if (rest[at] == '>') {
      rest.remove_prefix(at + 1);
      return text;
    }
    if (rest[at] != '!' || ++at < rest.size()) text += rest[at];
  }
  return {};
}

// Empty if none is written, which differs from `""`.
std::optional<std::string> take_actual(std::string_view& rest, bool takes_rest, Folder* alternate) {
  if (rest.empty() || (rest[0] == ',' && !takes_rest)) return {};
  if (alternate != nullptr) {
    if (rest[0] == '%') return concat(alternate->take_value(rest = rest.substr(1)));
    if (auto text = take_angle_string(rest)) return text;
  }
  return takes_rest ? std::string(std::exchange(rest, rest.substr(rest.size())))
                    : take_argument(rest);
}

std::size_t index_of(std::span<const MacroParameter> parameters, std::string_view name) {
  return std::ranges::find(parameters, name, &MacroParameter::name) - parameters.begin();
}

// Takes `NAME =`, and returns the index of that parameter.
std::optional<std::size_t> take_keyword(std::string_view& rest,
                                        std::span<const MacroParameter> parameters) {
  const std::string_view name = leading_word(rest);
  const std::string_view after = trim(rest.substr(name.size()));
  if (name.empty() || !starts_with_assignment(after)) return {};
  const std::size_t index = index_of(parameters, name);
  if (index == parameters.size()) blame(name.data(), "the macro has no parameter `", name, "`");
  rest = trim(after.substr(1));
  return index;
}

void skip_comma(std::string_view& rest) {
  rest = trim(rest);
  if (rest.starts_with(',')) rest = trim(rest.substr(1));
}

}  // namespace

std::vector<MacroParameter> read_macro_parameters(std::string_view text) {
  std::vector<MacroParameter> parameters;
  for (skip_comma(text); !text.empty(); skip_comma(text)) {
    if (!parameters.empty() && parameters.back().takes_rest)
      blame(text.data(), "no parameter can follow one that is `:vararg`");
    if (parameters.size() == kMostMacroParameters)
      blame(text.data(), "a macro has at most ", kMostMacroParameters, " parameters");
    LineReader line(text);
    MacroParameter parameter{std::string(line.token("the name of a parameter"))};
    if (index_of(parameters, parameter.name) != parameters.size())
      blame(text.data(), "the macro has a parameter of this name already");
    if (line.accept(':') && !(parameter.is_required = line.accept("req")) &&
        !(parameter.takes_rest = line.accept("vararg")))
      blame(line.at(), "expected `req` or `vararg`");
    const bool has_preset = line.accept('=');
    text = line.take_rest();
    if (has_preset) parameter.preset = take_argument(text);
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

std::vector<std::string> read_macro_arguments(std::string_view text,
                                              std::span<const MacroParameter> parameters,
                                              Folder* alternate) {
  std::vector<std::optional<std::string>> given(parameters.size());
  bool has_keywords = false;
  for (std::size_t place = 0;; ++place, skip_comma(text)) {
    if (place == parameters.size() && place != 0)
      blame(text.data(), "the macro takes ", counted(place, "argument"));
    const auto keyword = take_keyword(text, parameters);
    if (!keyword && has_keywords)
      blame(text.data(), "after an argument with a name, all need their names");
    has_keywords = keyword.has_value();
    const bool takes_rest =
        place + 1 == parameters.size() && parameters[keyword.value_or(place)].takes_rest;
    if (auto argument = take_actual(text, takes_rest, alternate)) {
      given.resize(std::max(given.size(), place + 1));
      given[keyword.value_or(place)] = std::move(argument);
    }
    if (trim(text).empty()) break;
  }

  std::vector<std::string> arguments(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i]) {
      arguments[i] = std::move(*given[i]);
    } else if (i < parameters.size()) {
      if (parameters[i].is_required)
        blame(text.data(), "the macro needs a value for `", parameters[i].name, "`");
      arguments[i] = parameters[i].preset;
    }
  }
  return arguments;
}

std::string_view Substitution::apply(std::string_view line, std::string& buffer) const {
  if (!is_alternate && line.find('\\') == std::string_view::npos) return line;
  buffer.clear();
  for (std::string_view rest = line; !rest.empty();) {
    const bool is_escaped = rest[0] == '\\';
    const std::string_view name = leading_word(rest.substr(is_escaped ? 1 : 0));
    const std::size_t index =
        is_escaped || is_alternate ? index_of(parameters, name) : parameters.size();
    std::size_t size = is_escaped ? 1 + name.size() : std::max<std::size_t>(name.size(), 1);
    if (index != parameters.size()) {
      buffer += arguments[index];
      if (is_alternate && rest.substr(size).starts_with('&')) ++size;
    } else if (rest.starts_with("\\+") || (serial && rest.starts_with("\\@"))) {
      put(buffer, rest[1] == '+' ? count : serial.value_or(0));
      size = 2;
    } else if (rest.starts_with("\\()")) {
      size = 3;
    } else {
      if (!is_escaped && !is_alternate) size = std::min(rest.find('\\'), rest.size());
      buffer += rest.substr(0, size);
    }
    if (buffer.size() > kLongestExpandedLine)
      blame(rest.data(), "an expanded line holds at most ", kLongestExpandedLine, " bytes");
    rest.remove_prefix(size);
  }
  return buffer;
}

}  // namespace unkern
