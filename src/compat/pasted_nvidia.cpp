// Lines from cuobjdump, nvdisasm, CuAssembler, maxas and Triton; see pasted.h.

#include <map>

#include "compat/pasted.h"
#include "compat/pasted_lines.h"
#include "compat/shown_code.h"
#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/listing/branch_text.h"
#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/prefix.h"
#include "target/targets.h"
#include "text/operands.h"

namespace unkern::compat {
namespace {

// They describe symbols and sections, which bare bytes have none of.
bool is_about_the_file(std::string_view code) {
  constexpr std::string_view kStarts[] = {".align",
                                          ".global",
                                          ".weak",
                                          ".type",
                                          ".size",
                                          ".other",
                                          ".__",
                                          ".sectioninfo",
                                          ".sectionflags",
                                          ".headerflags",
                                          ".CUASM_OFFSET_LABEL."};
  return std::ranges::any_of(kStarts, [&](auto start) { return code.starts_with(start); }) &&
         (!code.ends_with(':') || code.ends_with("#:"));
}

/// An instruction's text, around an operand such as `(.L_x_3) or 32@lo(name).
struct Operands {
  explicit Operands(std::string_view text) : head(text) {
    const std::size_t mark = std::min({text.find("`("), text.find("32@lo("), text.find("32@hi(")});
    if (mark == std::string_view::npos) return;
    std::size_t end = text.find('(', mark) + 1;
    for (int depth = 1; depth != 0 && end < text.size(); ++end)
      depth += text[end] == '(' ? 1 : text[end] == ')' ? -1 : 0;
    head = text.substr(0, mark);
    symbol = text.substr(mark, end - mark);
    tail = text.substr(end);
  }

  std::string_view name() const {
    return symbol.starts_with('`') ? trim(symbol.substr(2, symbol.size() - 3)) : "";
  }

  bool agree_with(std::string_view vendor_text) const {
    const std::string text = squeezed(vendor_text);
    if (symbol.empty()) return text == squeezed(head);
    // With no symbol, `[R1+0x0]` prints as `[R1]`.
    return text.starts_with(squeezed(head.substr(0, head.find_last_not_of("+ ") + 1))) &&
           text.ends_with(squeezed(tail));
  }

  std::string_view head;
  std::string_view symbol;
  std::string_view tail;
};

// Without the braces of a dual issue, the semicolon, and nvdisasm's remarks.
std::string_view bare_instruction(std::string_view text) {
  text = trim(text.substr(text.starts_with('{') ? 1 : 0));
  text = text.substr(0, std::min(text.find("(*"), text.find(" SLOT ")));
  if (std::ranges::count(text, '}') > std::ranges::count(text, '{'))
    text = text.substr(0, text.rfind('}'));
  return text.substr(0, text.find_last_not_of(" \t;") + 1);
}

// Triton's codes look like those of maxas, which is for the architectures before Volta. But maxas
// writes the wait mask in hexadecimal, and counts scoreboards from 1.
sass::Control read_colon_code(std::string_view code, bool is_maxas) {
  const auto number_at = [&](std::size_t at, std::size_t size, int radix, unsigned first,
                             unsigned last) -> unsigned {
    const std::string_view text = code.substr(at, size);
    const auto number = parse_number(text, radix);
    if (!number || *number < first || *number > last)
      blame(text.data(), "expected a number from ", first, " to ", last, ", as ",
            is_maxas ? "maxas" : "Triton", " writes it");
    return *number - first;
  };
  const auto scoreboard_at = [&](std::size_t at) {
    constexpr unsigned kNone = sass::Control::kNoScoreboard;
    const unsigned first = is_maxas ? 1 : 0;
    const unsigned last = is_maxas ? sass::Control::kScoreboards : kNone - 1;
    return code[at] == '-' ? kNone : number_at(at, 1, 10, first, last);
  };
  if (code[7] != '-' && to_upper(code[7]) != 'Y') blame(&code[7], "expected `Y` or `-`");
  return {.stall = number_at(9, 1, 16, 0, 15),
          .yield = code[7] != '-',
          .write_scoreboard = scoreboard_at(5),
          .read_scoreboard = scoreboard_at(3),
          .wait_mask = code.starts_with("--") ? 0 : number_at(0, 2, is_maxas ? 16 : 10, 0, 63)};
}

void refuse_lost_payload(std::string_view text) {
  for (std::size_t at = 0; (at = text.find("NAN", at)) != std::string_view::npos; at += 3) {
    if (at < 2 || (text[at - 2] != '+' && text[at - 2] != '-') ||
        text.substr(at + 3).starts_with('('))
      continue;
    blame(&text[at - 2], "the vendor's text hides this NaN's payload: write it as `",
          text.substr(at - 2, 5), "(0x0)`, or paste the line with its word");
  }
}

struct ShownWord {
  const ShownLine* line;
  const ShownKernel* kernel;
};
using ShownWords = std::map<std::size_t, ShownWord>;  // by line

class PastedKernel {
 public:
  PastedKernel(const isa::Table& table, const ShownWords& words, std::uint64_t base)
      : table_(table),
        words_(words),
        base_(base),
        layout_(sass::generation_of(table.arch()).layout) {}

  void take(const PastedLine& pasted) {
    Line line{pasted.number, {}, {}, pasted.code, vendor_address(pasted.whole)};
    take_labels(line);
    if (!line.text.empty() && (!line.text.starts_with('.') || line.text.starts_with(".inst"))) {
      const std::size_t size =
          line.text.starts_with('[') ? line.text.find(']') + 1 : colon_code(line.text).size();
      line.prefix = line.text.substr(0, size);
      line.text = bare_instruction(trim(line.text.substr(size)));
      if (line.text.empty() && size == 0) return;  // a brace on a line of its own
      if (const auto word = words_.find(line.number); word != words_.end() && size == 0)
        line.word = word->second;
      line.index = count_++;
    }
    lines_.push_back(line);
  }

  void write(Rewritten& out, Faults& faults) && {
    const auto first =
        std::ranges::find_if(lines_, [](const Line& line) { return line.word.line; });
    if (first != lines_.end() && first->word.kernel->lacks_control_words()) {
      layout_ = layout_.without_control_words();
      out.add(0, sass::kNoControlWords);
    }
    for (const Line& line : lines_) {
      if (line.index && line.address) by_place_.emplace(layout_.index(*line.address), *line.index);
    }
    std::vector<bool> is_target(count_ + 1);
    for (Line& line : lines_) {
      line.target = find_target(line);
      if (line.target) is_target[*line.target] = true;
    }
    for (const Line& line : lines_) {
      if (line.word.line != nullptr && line.word.line == line.word.kernel->surplus_line()) continue;
      std::string text(line.labels);
      if (line.index && is_target[*line.index]) put(text, " .A", *line.index, ":");
      faults.attempt([&] { text += line.index ? instruction(line) : std::string(line.text); });
      out.add(line.number, text);
    }
  }

 private:
  struct Line {
    std::size_t number;
    std::string_view labels;
    std::string_view prefix;
    std::string_view text;
    std::optional<std::uint64_t> address;
    ShownWord word{};
    std::optional<std::size_t> index;   // among the instructions
    std::optional<std::size_t> target;  // likewise
  };

  void take_labels(Line& line) {
    const char* start = line.text.data();
    for (std::size_t size = 0; (size = name_size(line.text)) != 0 && !is_digit(line.text[0]) &&
                               line.text.substr(size).starts_with(':');) {
      by_label_.emplace(line.text.substr(0, size), count_);
      line.text = trim(line.text.substr(size + 1));
    }
    line.labels = {start, line.text.data()};
  }

  // A number means the line that shows this address.
  std::optional<std::size_t> find_target(const Line& line) const {
    const Operands operands(line.text);
    if (!operands.symbol.empty()) {
      const auto label = by_label_.find(operands.name());
      return label != by_label_.end() ? std::optional(label->second) : std::nullopt;
    }
    const auto address = line.index ? nvidia::numbered_target(table_, line.text) : std::nullopt;
    if (!address) return std::nullopt;
    const auto found = by_place_.find(layout_.index(*address));
    return found != by_place_.end() ? std::optional(found->second) : std::nullopt;
  }

  // The distance to an address outside the pasted lines depends on where they are taken to lie.
  void refuse_displaced(const Line& line) const {
    const auto first =
        std::ranges::find_if(lines_, [](const Line& own) { return own.index && own.address; });
    if (first == lines_.end() || !nvidia::numbered_target(table_, line.text)) return;
    const std::uint64_t start = first->address.value() - layout_.address(first->index.value());
    if (start != base_ && first->address > layout_.address(first->index.value()))
      blame(last_operand(line.text).data(), "this leads out of the pasted lines, which start at ",
            Hex{start}, ": give --base ", Hex{start}, ", or paste its target too");
  }

  // Whether the distance that the word holds still leads to the line's target.
  bool still_reaches(const Line& line, const isa::Form& form) const {
    if (!line.target || !form.has_code_address) return true;
    const auto& [word, address, text] = line.word.line->sighting;
    const std::uint64_t distance = isa::target_of(table_, form, word, address) - address;
    return layout_.index(layout_.address(line.index.value()) + distance) == *line.target;
  }

  std::string prefix(const Line& line) const {
    if (line.prefix.starts_with('[')) return std::string(line.prefix);
    if (!line.prefix.empty() && layout_.scheduling != sass::Scheduling::kScoreboards)
      blame(line.prefix.data(), "the control codes of maxas and Triton are for sm_50 and later");
    const ShownLine* shown = line.word.line;
    if (line.prefix.empty() && (shown == nullptr || !shown->has_control)) return "";
    const isa::Word word = line.prefix.empty()
                               ? shown->sighting.word
                               : read_colon_code(line.prefix, !layout_.is_wide()).bits();
    std::array<char, sass::Control::kPrefixRoom> text{};
    return {text.data(), sass::write_prefix(text.data(), word, layout_.scheduling)};
  }

  std::string instruction(const Line& line) const {
    const Operands operands(line.text);
    if (line.word.line != nullptr) {
      const auto& [word, address, ignored] = line.word.line->sighting;
      const auto text = isa::vendor_text(table_, word, address);
      if (!text) {
        blame(line.text.data(), "the table does not know this line's word; write `",
              trim(sass::raw_line(word, layout_)), "`");
      }
      if (operands.agree_with(*text) && still_reaches(line, *table_.find_form(word)))
        return concat(" ", layout_.is_wide() ? "" : prefix(line), " ",
                      sass::raw_text(word, layout_, ".inst.plain"));
    }
    if (!line.prefix.starts_with('[') && (line.address || !line.prefix.empty()))
      refuse_lost_payload(line.text);
    return concat(" ", prefix(line), " ", with_plain_target(line, operands));
  }

  std::string with_plain_target(const Line& line, const Operands& operands) const {
    if (operands.symbol.empty()) {
      if (!line.target) {
        refuse_displaced(line);
        return std::string(line.text);
      }
      const std::size_t size = line.text.size() - last_operand(line.text).size();
      return concat(line.text.substr(0, size), ".A", *line.target);
    }
    if (!line.target) {
      blame(operands.symbol.data(), "the bits of ", operands.symbol,
            " are not in this text: paste its label too, or the line with its word, or write a "
            "number");
    }
    return concat(operands.head, operands.name(), operands.tail);
  }

  const isa::Table& table_;
  const ShownWords& words_;
  std::uint64_t base_;
  sass::Layout layout_;
  std::vector<Line> lines_;
  std::size_t count_ = 0;                          // of instructions
  std::map<std::uint64_t, std::size_t> by_place_;  // by the index that its address implies
  std::map<std::string_view, std::size_t> by_label_;
};

/// Cuts the text into kernels, and passes over what stands between them.
class NvidiaPaste {
 public:
  NvidiaPaste(std::string_view text, const AssembleOptions& options)
      : text_(text),
        options_(options),
        source_(text, options.name),
        arch_(options.default_arch.empty() && options.table ? options.table->arch()
                                                            : options.default_arch),
        shown_(read_shown_words(text, options.name, arch_)) {
    for (const ShownKernel& kernel : shown_) {
      for (const ShownLine& line : kernel.lines) words_[line.number] = {&line, &kernel};
    }
  }

  std::string rewrite() && {
    for (const PastedLine& line : pasted_lines(text_, source_)) {
      // In maxas, `#` starts a comment.
      if (!line.code.empty() && !line.code.starts_with('#')) take(line);
    }
    end_kernel();
    source_.report(std::move(faults_.list));
    return std::move(out_).take();
  }

 private:
  void take(const PastedLine& line) {
    const auto function = function_named(line.code);
    const auto arch = arch_named(line.code, arch_);
    if (arch) arch_ = *arch;
    if (function || is_vendor_heading(line.code) || arch) {
      end_kernel();
      // What follows these is passed over: a fatbin's details, PTX, or a section of data.
      const bool ends_code = line.code.starts_with("Fatbin ") || (function && function->empty());
      if (!arch || line.code.starts_with("code")) is_code_ = !ends_code;
      return;
    }
    is_code_ |= vendor_address(line.whole) && !line.code.starts_with('.');
    if (!is_code_ || is_about_the_file(line.code)) return;
    if (!kernel_) begin_kernel(line);
    kernel_.value().take(line);
  }

  void begin_kernel(const PastedLine& line) {
    const auto place = [&] { return concat(options_.name, ":", line.number); };
    if (arch_.empty()) fail(place(), ": the text names no architecture, so give --arch");
    table_ = within(place, [&] { return target::choose_table(options_.table, arch_); });
    kernel_.emplace(*within(place, [&] { return table_->shared_impl(); }), words_, options_.base);
    if (has_kernel_ || arch_ != options_.default_arch) out_.add(0, concat(".target ", arch_));
    has_kernel_ = true;
  }

  void end_kernel() {
    if (kernel_) std::move(*kernel_).write(out_, faults_);
    kernel_.reset();
  }

  std::string_view text_;
  const AssembleOptions& options_;
  const Source source_;
  std::string arch_;
  const std::vector<ShownKernel> shown_;
  ShownWords words_;

  bool is_code_ = true;
  bool has_kernel_ = false;
  std::optional<Table> table_;
  std::optional<PastedKernel> kernel_;
  Rewritten out_;
  Faults faults_;
};

}  // namespace

std::string nvidia_paste_as_source(std::string_view text, const AssembleOptions& options) {
  return NvidiaPaste(text, options).rewrite();
}

}  // namespace unkern::compat
