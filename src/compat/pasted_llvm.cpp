// Lines from llvm-objdump; see pasted.h.

#include <map>
#include <set>

#include "compat/pasted.h"
#include "compat/pasted_lines.h"
#include "support/strings.h"
#include "target/amdgpu/gcn/assembler.h"
#include "target/amdgpu/gcn/printer.h"

namespace unkern::compat {
namespace {

struct DumpedLine {
  enum class Kind { kText, kInstruction, kData, kSymbol, kZeros };

  std::size_t number;
  Kind kind;
  std::string_view text;  // of a symbol, its name
  std::optional<std::uint64_t> address;
  Buffer bytes;
};

// Takes numbers of this many hexadecimal digits, each after one blank.
Buffer read_dumped(std::string_view text, std::size_t digits) {
  Buffer bytes;
  for (; text.starts_with(' '); text.remove_prefix(digits + 1)) {
    const std::string_view item = text.substr(1, text.find(' ', 1) - 1);
    const auto number = parse_number(item, 16);
    if (!number || item.size() != digits) break;
    append(bytes, bytes_of(*number).first(digits / 2));
  }
  return bytes;
}

DumpedLine read_dumped_line(const PastedLine& line) {
  using Kind = DumpedLine::Kind;
  std::string_view rest = line.code;
  if (rest == "...") return {line.number, Kind::kZeros, rest};
  if (rest.ends_with(">:") && rest.find('<') != std::string_view::npos) {
    const auto address = parse_number(trim(take_until(rest, '<')), 16);
    return {line.number, Kind::kSymbol, rest.substr(0, rest.size() - 2), address};
  }
  const std::string_view comment = llvm_comment(line.whole);
  if (!comment.empty()) rest = comment;
  const auto address = parse_number(take_until(rest, ':'), 16);
  Buffer bytes = read_dumped(rest, comment.empty() ? 2 : 8);
  if (!address || bytes.empty()) return {line.number, Kind::kText, line.code};
  return {line.number, comment.empty() ? Kind::kData : Kind::kInstruction, line.code, address,
          std::move(bytes)};
}

class LlvmPaste {
 public:
  LlvmPaste(const gcn::Table& table, gcn::Wave wave)
      : printer_(table, wave), assembler_(table, wave) {}

  std::string rewrite(std::string_view text, const std::string& name) && {
    const Source source(text, name);
    for (const PastedLine& line : pasted_lines(text, source)) {
      if (!line.code.empty() && !is_llvm_heading(line.code)) take(read_dumped_line(line));
    }
    Faults faults;
    std::vector<std::string> texts(lines_.size());
    for (std::size_t i = 0; i < lines_.size(); ++i) faults.attempt([&] { texts[i] = text_of(i); });
    source.report(std::move(faults.list));

    Rewritten out;
    for (std::size_t i = 0; i < lines_.size(); ++i)
      out.add(lines_[i].number, targets_.contains(i) ? label_of(i) + ": " + texts[i] : texts[i]);
    return std::move(out).take();
  }

 private:
  using Kind = DumpedLine::Kind;

  static std::string label_of(std::size_t index) { return concat(".A", index); }

  // An address that is shown twice, as in several sections, is no one line's.
  void take(DumpedLine line) {
    if (line.kind == Kind::kSymbol) symbols_[line.text].push_back(lines_.size());
    if (line.kind == Kind::kInstruction) by_address_[line.address.value()].push_back(lines_.size());
    lines_.push_back(std::move(line));
  }

  std::string text_of(std::size_t index) {
    const DumpedLine& line = lines_[index];
    if (line.kind == Kind::kInstruction) return instruction(line);
    if (line.kind == Kind::kData) return concat(".byte ", join(line.bytes, ", "));
    if (line.kind == Kind::kZeros) return zeros(index);
    if (line.kind == Kind::kText) return std::string(line.text);
    const bool is_label = is_bare_name(line.text) && symbols_[line.text].size() == 1;
    return is_label ? concat(line.text, ":") : "";
  }

  std::string zeros(std::size_t index) {
    if (index != 0 && index + 1 < lines_.size()) {
      const DumpedLine& before = lines_[index - 1];
      const auto after = lines_[index + 1].address;
      if (before.address && after && *after >= *before.address + before.bytes.size())
        return concat(".zero ", *after - *before.address - before.bytes.size());
    }
    blame(lines_[index].text.data(),
          "llvm-objdump has left out zeros here, and nothing says how many; give it -z");
  }

  std::string instruction(const DumpedLine& line) {
    const gcn::Instruction instruction = printer_.decoder().decode(line.bytes);
    const bool is_branch = instruction.role == gcn::Role::kBranch;
    const std::uint64_t target = line.address.value() + instruction.branch_offset();
    const std::string_view operand = line.text.substr(line.text.find_last_of(", \t") + 1);
    const bool names_target = is_branch && may_name(operand, target);

    TextBuffer text;
    const bool is_known = printer_.print_llvm(instruction, text, names_target ? operand : "");
    if (line.text.starts_with('.')) return std::string(line.text);
    if (!is_known || instruction.size != line.bytes.size())
      blame(line.text.data(), "the table does not know this line's words; write them with `.long`");
    if (!say_the_same(text.view(), line.text)) return std::string(line.text);

    const auto shown = is_branch ? by_address_.find(target) : by_address_.end();
    const bool is_labelled = shown != by_address_.end() && shown->second.size() == 1;
    if (is_labelled) targets_.insert(shown->second[0]);
    text.clear();
    printer_.print_source(instruction, text, is_labelled ? label_of(shown->second[0]) : "");
    return std::string(text.view());
  }

  // Other releases spell some things otherwise, and older ones do not mark a literal that could
  // have been inline. To drop that would move the code behind it.
  bool say_the_same(std::string_view ours, std::string_view theirs) {
    if (squeezed(ours) == squeezed(theirs)) return true;
    std::string unmarked(ours);
    if (const std::size_t at = unmarked.find("lit("); at != std::string::npos)
      unmarked.erase(unmarked.find(')', at), 1).erase(at, 4);
    try {
      const gcn::Encoded wanted = assembler_.assemble(unmarked, gcn::Checking::kUnchecked);
      const gcn::Encoded given = assembler_.assemble(theirs, gcn::Checking::kUnchecked);
      return !given.fixup && std::ranges::equal(wanted.bytes(), given.bytes());
    } catch (const Fault&) {
      return false;  // the parser will say why
    }
  }

  // Whether it is a symbol, and not known to lie elsewhere.
  bool may_name(std::string_view operand, std::uint64_t address) const {
    if (!is_bare_name(operand) || is_digit(operand[0])) return false;
    const auto symbol = symbols_.find(operand);
    const auto is_there = [&](std::size_t index) { return lines_[index].address == address; };
    return symbol == symbols_.end() || std::ranges::any_of(symbol->second, is_there);
  }

  const gcn::Printer printer_;
  gcn::Assembler assembler_;
  std::vector<DumpedLine> lines_;
  // These three hold indices of lines.
  std::map<std::string_view, std::vector<std::size_t>> symbols_;
  std::map<std::uint64_t, std::vector<std::size_t>> by_address_;
  std::set<std::size_t> targets_;
};

}  // namespace

std::string llvm_paste_as_source(std::string_view text, const std::string& name,
                                 const gcn::Table& table, gcn::Wave wave) {
  return LlvmPaste(table, wave).rewrite(text, name);
}

}  // namespace unkern::compat
