#include "text/lines.h"

#include "support/huge_pages.h"
#include "support/strings.h"

namespace unkern {
namespace {

void add_directive(std::string_view line, std::string_view& rest, const ir::LineSyntax& syntax,
                   ir::Function& function) {
  ir::Mark mark{static_cast<ir::Index>(function.instructions.size()), line};
  for (const ir::DirectiveBlock& block : syntax.blocks) {
    if (!starts_with_name(line, block.begin)) continue;
    take_block(rest, block, line.data());
    mark.text = {line.data(), rest.data()};
    mark.text = mark.text.substr(0, mark.text.find_last_not_of('\n') + 1);
  }

  // These two tell of what follows them, which may be data.
  mark.is_bound = starts_with_name(line, ".fixed") || starts_with_name(line, ".reloc");
  for (auto earlier = function.marks.rbegin();
       !mark.is_bound && earlier != function.marks.rend() && earlier->before == mark.before &&
       (earlier->is_label || earlier->is_bound);
       ++earlier)
    earlier->is_bound = false;
  function.marks.push_back(mark);
}

void cut_line(std::string_view line, std::string_view& rest, const ir::LineSyntax& syntax,
              ir::Function& function) {
  bool is_labelled = false;
  for (std::string_view label; !(label = take_label(line)).empty(); is_labelled = true)
    function.marks.push_back({static_cast<ir::Index>(function.instructions.size()), label, true});
  if (line.empty()) return;

  if (line.front() == '.' && !is_raw_word(line)) {
    if (is_labelled && !syntax.has_data_in_code)
      blame(line.data(), "a directive needs a line of its own");
    return add_directive(line, rest, syntax, function);
  }
  const bool has_prefix = syntax.has_prefixes && line.front() == '[';
  ir::Instruction& instruction = function.instructions.emplace_back();
  instruction.prefix = line.substr(0, has_prefix ? std::min(line.find(']'), line.size()) + 1 : 0);
  instruction.text = line.substr(instruction.prefix.size());
}

}  // namespace

void cut_lines(std::string_view lines, const ir::LineSyntax& syntax, ir::Function& function,
               Faults& faults) {
  // The memory is touched only as far as it is used, and growing would copy it.
  // Lines such as `s_nop 0` are allowed for only while that is little memory.
  constexpr std::size_t kShortLine = 24;
  constexpr std::size_t kShortestLine = 6;
  const std::size_t room = std::max(lines.size() / kShortLine,
                                    std::min<std::size_t>(lines.size() / kShortestLine, 1 << 16));
  if (function.instructions.empty()) reserve_in_huge_pages(function.instructions, room);
  const bool has_semicolons = syntax.has_remarks && lines.find(';') != std::string_view::npos;
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    if (has_semicolons || (syntax.has_remarks && line.starts_with('#')))
      line = without_remark(line);
    faults.attempt([&] { cut_line(line, lines, syntax, function); });
  }
}

std::string_view take_label(std::string_view& line) {
  if (line.starts_with('[')) return {};
  const std::string_view name = line.substr(0, name_size(line));
  const std::string_view rest = trim(line.substr(name.size()));
  if (name.empty() || !rest.starts_with(':')) return {};
  line = trim(rest.substr(1));
  return name;
}

bool is_raw_word(std::string_view text) {
  text = trim(text);
  return starts_with_name(text, ".inst") || starts_with_name(text, ".inst.plain");
}

std::string_view without_remark(std::string_view line) {
  if (line.starts_with('#')) return line.substr(0, 0);
  for (std::size_t at = 0; at < line.size();) {
    if (line[at] == ';') return trim(line.substr(0, at));
    at += line[at] == '"' ? quoted_size(line.substr(at)) : 1;
  }
  return line;
}

std::string_view take_block(std::string_view& lines, const ir::DirectiveBlock& block,
                            const char* at) {
  const char* start = lines.data();
  while (!lines.empty()) {
    const char* end = lines.data();
    const std::string_view line = take_line(lines);
    if (line.starts_with('.') && starts_with_name(line, block.end)) return {start, end};
  }
  blame(at, "this block has no `", block.end, "`");
}

}  // namespace unkern
