#include "compat/shown_code.h"

#include <map>

#include "compat/bin2asm_reader.h"
#include "support/fail.h"
#include "support/source.h"
#include "support/strings.h"
#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/generation.h"
#include "target/nvidia/sass/prefix.h"

namespace unkern::compat {
namespace {

constexpr std::size_t npos = std::string_view::npos;

std::optional<std::string_view> after(std::string_view line, std::string_view mark) {
  const std::size_t at = line.find(mark);
  return at != npos ? std::optional(trim(line.substr(at + mark.size()))) : std::nullopt;
}

std::string_view name_at(std::string_view text) {
  return text.substr(0, text.find_first_of(" \t,\""));
}

// The floats that are no numbers bring a blank of their own.
std::string tidy(std::string_view text) {
  text = trim(text);
  const bool has_blank = text.ends_with("INF") || text.ends_with("NAN") || text.ends_with("-0.0");
  return without_padding(std::string(text) + (has_blank ? " " : ""));
}

class VendorReader {
 public:
  VendorReader(const std::string& name, std::string_view arch, bool is_picked)
      : name_(name), arch_(arch), is_picked_(is_picked) {}

  std::vector<ShownKernel> read(std::string_view text) && {
    for (text = without_byte_order_mark(text); !text.empty();) {
      ++number_;
      take(trim(take_any_line(text)));
    }
    end_kernel();
    return std::move(kernels_);
  }

 private:
  struct Control {
    std::uint64_t word;
    std::optional<std::uint64_t> bundle;  // the address of the one that follows it
  };

  const sass::Layout& layout() const { return sass::generation_of(arch_).layout; }

  void take(std::string_view line) {
    if (line.starts_with("/* 0x")) return take_half(line);
    if (line.starts_with("/*")) return take_instruction(line);
    if (line.ends_with(':') && line.find(' ') == npos) {
      open_labels_.push_back(line.substr(0, line.size() - 1));
    } else if (const auto function = function_named(line)) {
      end_kernel();
      function_ = *function;
    } else if (const auto arch = arch_named(line, arch_line_ == 0 ? "" : arch_)) {
      set_arch(*arch);
    }
  }

  void set_arch(std::string arch) {
    end_kernel();
    arch_ = std::move(arch);
    arch_line_ = number_;
  }

  // Data has addresses too, but no semicolon.
  void take_instruction(std::string_view line) {
    const std::size_t close = line.find("*/");
    const auto address = parse_number(line.substr(2, close - 2), 16);
    if (!address || close == npos) return;
    std::string_view text = trim(line.substr(close + 2));
    const std::string_view word = text.substr(std::min(text.find("/* 0x"), text.size()));
    text = trim(text.substr(0, std::min(text.find("//"), text.size() - word.size())));
    if (word.empty() && !text.ends_with(';') && !text.ends_with('}')) return;
    expect_whole();
    if (text.starts_with('{')) text.remove_prefix(1);
    text =
        text.substr(0, std::min({text.find("(*"), text.find(" SLOT "), text.find_last_of(";}")}));

    place_labels(*address);
    lines_.push_back({{0, *address, tidy(text)}, number_});
    halves_wanted_ = layout().word_size / 8;
    next_address_ = *address + layout().word_size;
    if (!word.empty()) take_half(word);
  }

  void take_half(std::string_view comment) {
    const std::string_view digits = name_at(comment.substr(5));
    const auto half = digits.size() == 16 ? parse_number(digits, 16) : std::nullopt;
    if (!half && is_picked_) return;
    if (!half) fail(name_, ":", number_, ": expected a word of 16 hexadecimal digits");
    if (halves_wanted_ == 0) {
      // A control word, or else one for which nvdisasm has no text.
      const std::uint64_t address = next_address_;
      next_address_ = address + 8;
      if (address % layout().granule() == 0) control_ = Control{*half};
      return place_labels(address);
    }
    isa::Sighting& last = lines_.back().sighting;
    last.word |= isa::Word{*half} << 64 * (layout().word_size / 8 - halves_wanted_--);
    if (layout().bundle == 0) return;
    const std::uint64_t offset = last.address % layout().granule();
    if (offset == 0) control_ = Control{0};  // a bare tail
    if (control_ && !control_->bundle) control_->bundle = last.address - offset;
    lines_.back().has_control = control_ && control_->bundle == last.address - offset;
    if (lines_.back().has_control)
      last.word = layout().with_share(*half, control_->word, layout().index(offset));
  }

  void place_labels(std::uint64_t address) {
    for (const std::string_view label : open_labels_) labels_[label] = address;
    open_labels_.clear();
  }

  void expect_whole() {
    if (std::exchange(halves_wanted_, 0) == 0) return;
    if (is_picked_) return lines_.pop_back();
    fail(name_, ":", lines_.back().number, ": this instruction lacks its word of ",
         layout().word_size, " bytes; print it with `nvdisasm -hex`, for ", arch_);
  }

  // nvdisasm writes a label as `(.L_x_3), and a symbol likewise or as 32@lo(name).
  void resolve(std::string& text) const {
    if (text.find('@', 1) != npos) return text.clear();
    const std::size_t at = text.find("`(");
    if (at == npos) return;
    const auto label = labels_.find(std::string_view(text).substr(at + 2, text.size() - at - 3));
    text = label != labels_.end() ? concat(text.substr(0, at), Hex{label->second}) : "";
  }

  void end_kernel() {
    expect_whole();
    for (ShownLine& line : lines_) resolve(line.sighting.text);
    if (!lines_.empty())
      kernels_.push_back({std::string(function_), arch_, arch_line_, std::exchange(lines_, {})});
    labels_.clear();
    open_labels_.clear();
    control_.reset();
    next_address_ = 0;
  }

  const std::string& name_;
  std::string arch_;
  const bool is_picked_;
  std::size_t arch_line_ = 0;
  std::size_t number_ = 0;
  std::string_view function_;
  std::vector<ShownLine> lines_;
  unsigned halves_wanted_ = 0;  // by the last of those
  std::uint64_t next_address_ = 0;
  std::optional<Control> control_;
  std::map<std::string_view, std::uint64_t> labels_;
  std::vector<std::string_view> open_labels_;  // whose address is that of the next word
  std::vector<ShownKernel> kernels_;
};

}  // namespace

std::string without_padding(std::string text) {
  std::string plain;
  std::size_t from = 0;
  for (std::size_t at = 0; (at = text.find(" ???", from)) != npos; from = at + 4)
    put(plain, text.substr(from, text.find_last_not_of(' ', at) + 1 - from), " ???");
  return from == 0 ? std::move(text) : plain + text.substr(from);
}

bool ShownKernel::lacks_control_words() const {
  const sass::Layout& layout = sass::generation_of(arch).layout;
  return layout.marker.mask != 0 && lines[0].sighting.address % layout.granule() == 0;
}

const ShownLine* ShownKernel::surplus_line() const {
  const sass::Layout& layout = sass::generation_of(arch).layout;
  const bool has_bare_tail =
      layout.self_loop != 0 && lines.size() > layout.bundle && !lacks_control_words() &&
      lines[lines.size() - layout.bundle - 1].sighting.address % layout.granule() == 0;
  return has_bare_tail ? &lines.back() : nullptr;
}

std::optional<std::string_view> function_named(std::string_view line) {
  if (line.starts_with("Function :") || line.starts_with("Function:")) return after(line, ":");
  if (name_at(line) == ".section") return name_at(after(line, ".text.").value_or(""));
  return std::nullopt;
}

std::optional<std::string> arch_named(std::string_view line, std::string_view known) {
  if (line.starts_with("code for sm_") || name_at(line) == ".target")
    return std::string(name_at(line.substr(std::min(line.find("sm_"), line.size()))));
  const auto number = line.starts_with(".headerflags") ? after(line, "EF_CUDA_SM") : std::nullopt;
  if (!number) return std::nullopt;
  std::string arch = concat("sm_", name_at(*number));
  if (!known.empty() && sass::sm_number(arch) == sass::sm_number(known)) return std::nullopt;
  return arch;
}

std::vector<ShownKernel> read_shown_words(std::string_view text, const std::string& name,
                                          std::string_view arch) {
  return VendorReader(name, arch, /*is_picked=*/true).read(text);
}

std::vector<ShownKernel> read_shown_code(std::string_view text, const std::string& name,
                                         std::string_view arch) {
  if (!is_bin2asm(text)) return VendorReader(name, arch, /*is_picked=*/false).read(text);
  std::vector<ShownKernel> kernels;
  for (const Bin2asmKernel& kernel : read_bin2asm(text, name, arch)) {
    ShownKernel shown{std::string(kernel.name), kernel.arch, kernel.arch_line};
    for (const Bin2asmLine& line : kernel.lines) {
      if (line.word)
        shown.lines.push_back({{line.whole_word(), line.address, tidy(line.text)}, line.number});
    }
    if (!shown.lines.empty()) kernels.push_back(std::move(shown));
  }
  return kernels;
}

std::string shown_code_as_source(std::span<const ShownKernel> kernels) {
  std::string text;
  for (const ShownKernel& kernel : kernels) {
    const sass::Layout& layout = sass::generation_of(kernel.arch).layout;
    put(text, ".target ", kernel.arch, "\n");
    if (!kernel.name.empty()) put(text, ".kernel ", quote_name(kernel.name), "\n");
    const bool is_bare = kernel.lacks_control_words();
    if (is_bare) put(text, sass::kNoControlWords, "\n");
    for (const ShownLine& line : kernel.lines) {
      if (&line == kernel.surplus_line()) break;
      put(text,
          sass::raw_line(line.sighting.word, is_bare ? layout.without_control_words() : layout),
          "\n");
    }
  }
  return text;
}

}  // namespace unkern::compat
