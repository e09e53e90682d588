#include "compat/bin2asm_reader.h"

#include "support/fail.h"
#include "support/source.h"
#include "support/strings.h"
#include "target/nvidia/sass/control.h"

namespace unkern::compat {
namespace {

constexpr std::size_t kWordDigits = 16;

std::string_view skip_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// Takes the keyword, in any letter case, and the blanks after it.
bool accept(std::string_view& text, std::string_view keyword) {
  if (!equal_ignoring_case(text.substr(0, keyword.size()), keyword)) return false;
  text = trim(text.substr(keyword.size()));
  return true;
}

std::optional<std::uint64_t> take_word_column(std::string_view& line) {
  if (line.size() <= kWordDigits || (line[kWordDigits] != ':' && line[kWordDigits] != ' '))
    return {};
  const auto word = parse_number(line.substr(0, kWordDigits), 16);
  if (!word) return {};
  line = trim(line.substr(kWordDigits + 1));
  accept(line, "//");
  return word;
}

class Reader {
 public:
  Reader(const std::string& name, std::string_view arch) : name_(name), arch_(arch) {}

  std::vector<Bin2asmKernel> read(std::string_view text) && {
    begin_kernel();
    for (std::string_view rest = without_byte_order_mark(text); !rest.empty(); ++number_)
      take(trim(take_any_line(rest)));
    for (Bin2asmKernel& kernel : kernels_) place_lines(kernel);
    return std::move(kernels_);
  }

 private:
  template <typename... Pieces>
  [[noreturn]] void fail(const Pieces&... pieces) const {
    unkern::fail(name_, ":", number_, ": ", pieces...);
  }

  Bin2asmKernel& kernel() { return kernels_.back(); }

  void begin_kernel() {
    kernels_.push_back({.first_line = number_, .arch = std::string(arch_)});
    address_ = 0;
    controls_.clear();
    next_control_ = 0;
  }

  void take(std::string_view line) {
    const auto word = take_word_column(line);
    const std::string_view name = line.substr(0, name_size(line));
    if (accept(line, "//")) return take_comment(line);
    if (equal_ignoring_case(name, "SCHI") && !line.substr(name.size()).starts_with(':'))
      return is_second_of_pair() ? take_lost_instruction(word)
                                 : take_control_word(line.substr(name.size()));
    if (line.substr(name.size()).starts_with(':') && !take_own_control(line)) {
      kernel().labels.push_back({kernel().lines.size(), name});
      line = trim(line.substr(name.size() + 1));
    }
    const std::size_t end = std::min(line.find(';'), line.find("//"));
    const std::string_view text = trim(line.substr(0, end));
    if (!text.empty()) take_instruction(text, word);
    line = skip_any(line.substr(std::min(end, line.size())), "; \t");
    if (!take_own_control(line) && !line.empty() && !line.starts_with("//"))
      fail("one instruction a line");
  }

  void take_comment(std::string_view text) {
    const auto take_size = [&](std::optional<std::uint32_t>& size) {
      if (!text.starts_with('-')) size = take_number(text, ~0U);
    };
    if (accept(text, "Name:")) {
      if (!kernel().lines.empty()) begin_kernel();
      kernel().name = text;
    } else if (accept(text, "Arch:")) {
      if (!kernel().lines.empty()) begin_kernel();
      accept(text, "sm_");
      kernel().arch = concat("sm_", text.substr(0, name_size(text)));
      kernel().arch_line = number_;
    } else if (accept(text, "Shared memory usage:")) {
      take_size(kernel().shared);
    } else if (accept(text, "Min Stack Size:")) {
      take_size(kernel().stack);
    } else if (accept(text, "Frame Size:")) {
      take_size(kernel().frame);
    } else {
      take_own_control(text);
    }
  }

  std::uint32_t take_number(std::string_view& text, std::uint32_t most, int radix = 10) const {
    text = skip_any(text, ", \t");
    if (accept(text, "0x")) radix = 16;
    const std::string_view digits = text.substr(0, name_size(text));
    const auto number = parse_number(digits, radix);
    if (!number || *number > most) fail("expected a number up to ", Hex{most});
    text = skip_any(text.substr(digits.size()), ",; \t");
    return *number;
  }

  const sass::Layout& layout() {
    const sass::Layout& layout = sass::generation_of(kernel().arch).layout;
    if (layout.bundle == 0)
      fail("SCHI is for sm_30 to sm_62, and must follow an `//Arch:` line that names one");
    return layout;
  }

  // Since CUDA 10, cuobjdump prints the word of a pair's second instruction on a line of its own,
  // which bin2asm takes for a control word.
  bool is_second_of_pair() {
    if (layout().scheduling != sass::Scheduling::kScoreboards ||
        next_control_ >= controls_.size() || kernel().lines.empty())
      return false;
    const Bin2asmLine& first = kernel().lines.back();
    return first.control && sass::Control::of(first.whole_word()).stall == 0;
  }

  void take_lost_instruction(std::optional<std::uint64_t> word) {
    if (!word) {
      fail(
          "bin2asm has printed an instruction as this SCHI line, and lost a bit of it; use "
          "`bin2asm -hex`, or `unkern dis --style bin2asm`");
    }
    take_instruction("", word);
  }

  // As in asm2bin, the instructions that follow take the values in turn.
  void take_control_word(std::string_view values) {
    const sass::Layout& own = layout();
    controls_.clear();
    next_control_ = 0;
    while (!values.empty() && !values.starts_with("//"))
      controls_.push_back(take_number(values, (1U << own.share_bits) - 1));
    if (controls_.size() > own.bundle) fail("SCHI has at most ", own.bundle, " values");
    address_ += own.word_size;
  }

  // The value for the instruction before it.
  bool take_own_control(std::string_view& text) {
    std::string_view rest = text;
    accept(rest, "//");
    std::uint32_t control = 0;
    if (accept(rest, "SCHI:")) {
      control = take_number(rest, (1U << layout().share_bits) - 1);
    } else if (accept(rest, "SCHI50:")) {
      if (layout().scheduling != sass::Scheduling::kScoreboards)
        fail("SCHI50 is for sm_50 to sm_62");
      control = take_number(rest, 31);
      for (const unsigned shift : {5, 8}) control |= take_number(rest, 7) << shift;
      const std::uint32_t waits = take_number(rest, 63, 2);
      for (unsigned i = 0; i < 6; ++i) control |= (waits >> (5 - i) & 1) << (11 + i);
    } else {
      return false;
    }
    if (kernel().lines.empty()) fail("this value follows no instruction");
    kernel().lines.back().control = control;
    text = {};
    return true;
  }

  void take_instruction(std::string_view text, std::optional<std::uint64_t> word) {
    if (accept(text, "BINCODE")) word = read_code(std::exchange(text, {}));
    if (!kernel().arch.empty() && sass::generation_of(kernel().arch).layout.is_wide())
      fail("the bin2asm style is for sm_20 to sm_62, and this is ", printable(kernel().arch));
    const bool has_control = next_control_ < controls_.size();
    kernel().lines.push_back({number_, address_, text, word,
                              has_control ? std::optional(controls_[next_control_]) : std::nullopt,
                              has_control && next_control_ == 0});
    ++next_control_;
    address_ += sizeof(std::uint64_t);
  }

  // ".x" and the word, or "." and its bits from the lowest on.
  std::uint64_t read_code(std::string_view text) const {
    const bool is_hex = accept(text, ".x");
    std::string digits(is_hex || accept(text, ".") ? text : "");
    if (!is_hex) std::ranges::reverse(digits);
    const auto word = parse_number(digits, is_hex ? 16 : 2);
    if (!word || digits.size() != (is_hex ? kWordDigits : 4 * kWordDigits))
      fail("expected BINCODE.x and 16 hexadecimal digits, or BINCODE. and 64 bits");
    return *word;
  }

  static void control_bare_tail(std::vector<Bin2asmLine>& lines, const sass::Layout& layout) {
    if (layout.self_loop == 0 || lines.size() <= layout.bundle) return;
    const auto tail = std::span(lines).last(layout.bundle + 1);
    const auto is_padding = [](const Bin2asmLine& line) {
      return !line.control && equal_ignoring_case(line.text, "NOP");
    };
    if (tail[0].control || !std::ranges::all_of(tail.subspan(1), is_padding) ||
        !equal_ignoring_case(tail[0].text, concat("BRA ", Hex{tail[0].address})))
      return;
    tail[0].text = {};
    tail[0].word = isa::low_half(layout.self_loop);
    for (Bin2asmLine& line : tail) line.control = 0;
    lines.pop_back();
  }

  // Without SCHI lines, addresses count the control words all the same.
  static void place_lines(Bin2asmKernel& kernel) {
    const sass::Layout& layout = sass::generation_of(kernel.arch).layout;
    if (std::ranges::any_of(kernel.lines, &Bin2asmLine::follows_control_word))
      return control_bare_tail(kernel.lines, layout);
    for (std::size_t i = 0; i < kernel.lines.size(); ++i) {
      kernel.lines[i].address = layout.address(i);
      kernel.lines[i].follows_control_word = layout.address(i) != layout.entry(i);
    }
  }

  const std::string& name_;
  std::string_view arch_;
  std::size_t number_ = 1;
  std::vector<Bin2asmKernel> kernels_;
  std::uint64_t address_ = 0;
  std::vector<std::uint32_t> controls_;
  std::size_t next_control_ = 0;
};

}  // namespace

bool is_bin2asm(std::string_view text) {
  constexpr int kMostLines = 100;
  std::string_view rest = without_byte_order_mark(text.substr(0, 1 << 16));
  bool has_header = false;
  for (int i = 0; i < kMostLines && !rest.empty(); ++i) {
    std::string_view line = trim(take_any_line(rest));
    if (accept(line, "//")) {
      has_header |= accept(line, "Arch:") && accept(line, "sm_");
    } else if (line.starts_with('.') || line.starts_with('[') || line.starts_with("/*") ||
               line.ends_with(">:")) {
      return false;
    } else if (!line.empty()) {
      const bool has_mark = line.find("SCHI") != std::string_view::npos || accept(line, "BINCODE.");
      if (has_header || has_mark || take_word_column(line)) return true;
    }
  }
  return false;
}

std::vector<Bin2asmKernel> read_bin2asm(std::string_view text, const std::string& name,
                                        std::string_view arch) {
  return Reader(name, arch).read(text);
}

}  // namespace unkern::compat
