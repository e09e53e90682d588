#include "compat/clrx/code_printer.h"

#include <algorithm>

#include <unkern/table.h>

#include "compat/clrx/instruction_writer.h"
#include "compat/clrx/pieces.h"
#include "support/fail.h"

namespace unkern::clrx {
namespace {

/// Small enough to stay in the cache until it is written.
constexpr std::size_t kPieceSize = 128 << 10;
constexpr std::uint64_t kNowhere = ~std::uint64_t{0};

/// With zeros behind the end of the code.
template <typename Bits>
Bits read_at(Bytes code, std::size_t at) {
  Bits bits{};
  if (code.size() - at >= sizeof bits) [[likely]] {
    std::memcpy(static_cast<void*>(&bits), code.data() + at, sizeof bits);
  } else {
    std::memcpy(static_cast<void*>(&bits), code.data() + at, code.size() - at);
  }
  return bits;
}

Bytes whole_dwords(Bytes code) { return code.first(code.size() / 4 * 4); }

std::uint64_t target_of(std::uint64_t offset, std::uint64_t bits) {
  return offset + gcn::Instruction{.word = {{bits}}}.branch_offset();
}

std::string text_of(const Relocation& relocation) {
  using enum Relocation::Part;
  std::string text = printable(relocation.symbol);
  if (relocation.addend != 0)
    unkern::put(text, relocation.addend > 0 ? "+" : "", relocation.addend);
  if (relocation.part == kWhole) return text;
  if (relocation.addend != 0) text = concat("(", text, ")");
  return text + (relocation.part == kLow32 ? "&0xffffffff" : ">>32");
}

/// Most of a program's instructions were met a moment before. This keeps their text by their bits.
class RecentLines {
 public:
  struct alignas(64) Line {
    std::array<char, 55> text;
    std::uint8_t size;
    std::uint64_t bits;  // zero is never an instruction
  };

  /// Where the line is if it is kept, and where to keep it if not.
  Line& place_of(std::uint64_t bits) { return lines_[bits * 0x9e3779b97f4a7c15 >> shift_]; }

  /// It grows with the code, since clearing it takes as long as printing a small kernel.
  void expect(std::size_t bytes) {
    expected_ += bytes;
    const std::size_t count =
        std::bit_floor(std::clamp<std::size_t>(expected_ / 64, 2, kMostLines));
    if (count == lines_.size()) return;
    lines_.assign(count, {});
    shift_ = 64 - std::countr_zero(count);
  }

  void clear() { std::ranges::fill(lines_, Line()); }

 private:
  static constexpr std::size_t kMostLines = 4096;

  std::vector<Line> lines_;
  unsigned shift_ = 0;
  std::size_t expected_ = 0;
};

}  // namespace

class CodePrinter::Impl {
 public:
  Impl(const gcn::Table& table, const CodeOptions& options, TextBuffer& out, TextSink sink)
      : writer_(table, options), options_(options), out_(out), sink_(std::move(sink)) {}

  void start_section(unsigned section) {
    suffix_ = concat("_", section);
    targets_.clear();
    labels_.clear();
    literals_.clear();
    unfinished_.clear();
    next_target_ = next_label_ = 0;
  }

  void add(const Label& label) {
    labels_.push_back({label.offset, printable(label.name)});
    is_sorted_ = false;
  }

  void add(const Relocation& relocation) {
    literals_.push_back({relocation.offset, text_of(relocation)});
    is_sorted_ = false;
  }

  void scan(Bytes code, std::uint64_t start) {
    code = whole_dwords(code);
    std::size_t at = 0;
    while (at < code.size()) {
      const auto bits = read_at<std::uint64_t>(code, at);
      // Only SOPK and SOPP have branches, and they start so.
      if ((bits >> 28 & 15) == 0xb && writer_.opcode_of(bits)->trait == Opcode::Trait::kBranch)
        targets_.push_back(target_of(start + at, bits));
      at += 4 * std::size_t{writer_.count_dwords(bits)};
    }
    if (at > code.size()) unfinished_.push_back(start);
    is_sorted_ = false;
  }

  void set_wave32(bool is_on) {
    if (std::exchange(options_.wave32, is_on) == is_on) return;
    writer_.set_wave32(is_on);
    recent_.clear();
  }

  /// Calls `visit` with the offset and the name of each label up to `last`, which are then done.
  template <typename Visit>
  void take_labels(std::uint64_t last, const Visit& visit) {
    sort();
    while (has_labels_left() && next_label_offset() <= last) {
      const std::uint64_t offset = next_label_offset();
      const bool is_numbered = next_target_ < targets_.size() && targets_[next_target_] == offset;
      visit(offset, is_numbered ? numbered(offset) : labels_[next_label_].name);
      ++(is_numbered ? next_target_ : next_label_);
    }
  }

  void skip_labels_to(std::uint64_t offset) {
    sort();
    next_target_ = std::ranges::lower_bound(targets_, offset) - targets_.begin();
    next_label_ = std::ranges::lower_bound(labels_, offset, {}, &Label::offset) - labels_.begin();
  }

  void print_labels_to(std::uint64_t here) {
    take_labels(here, [&](std::uint64_t offset, std::string_view name) {
      offset == here ? unkern::put(out_, name, ":\n") : put(out_, name, "=.-", here - offset, "\n");
    });
  }

  void print_last_labels(std::uint64_t here) {
    print_labels_to(here);
    take_labels(kNowhere, [&](std::uint64_t offset, std::string_view name) {
      if (offset != std::exchange(here, offset)) unkern::put(out_, ".org ", Hex{offset}, "\n");
      unkern::put(out_, name, ":\n");
    });
  }

  void print(Bytes code, std::uint64_t start) {
    sort();
    if (code.size() % 4 != 0)
      out_.append("        /* WARNING: Code size is not aligned to 4-byte word! */\n");
    if (std::ranges::binary_search(unfinished_, start))
      out_.append("        /* WARNING: Unfinished instruction at end! */\n");
    code = whole_dwords(code);
    recent_.expect(code.size());
    std::uint64_t next_label = 0;
    for (std::size_t at = 0; at < code.size();) {
      if (start + at >= next_label) {
        print_labels_to(start + at);
        next_label = next_label_offset();
      }
      at += read_at<std::uint32_t>(code, at) == 0 ? print_zeros(code.subspan(at))
                                                  : print_instruction(code, at, start + at);
      if (out_.size() < kPieceSize || !sink_) continue;
      sink_(out_.view());
      out_.clear();
    }
  }

 private:
  void sort() {
    if (std::exchange(is_sorted_, true)) return;
    std::ranges::sort(targets_);
    targets_.erase(std::unique(targets_.begin(), targets_.end()), targets_.end());
    std::ranges::sort(unfinished_);
    std::ranges::stable_sort(labels_, {}, &Label::offset);
    std::ranges::stable_sort(literals_, {}, &Label::offset);
  }

  bool has_labels_left() const {
    return next_target_ < targets_.size() || next_label_ < labels_.size();
  }

  std::uint64_t next_label_offset() const {
    return std::min(next_target_ < targets_.size() ? targets_[next_target_] : kNowhere,
                    next_label_ < labels_.size() ? labels_[next_label_].offset : kNowhere);
  }

  static const Label* find(const std::vector<Label>& labels, std::uint64_t offset) {
    const auto found = std::ranges::lower_bound(labels, offset, {}, &Label::offset);
    return found != labels.end() && found->offset == offset ? &*found : nullptr;
  }

  /// Good until the next call.
  std::string_view numbered(std::uint64_t offset) {
    char* digits = put(name_.data(), ".L");
    return {name_.data(), put(std::to_chars(digits, digits + 20, offset).ptr, suffix_)};
  }

  std::string_view symbol_of(const Opcode& opcode, std::uint64_t bits, std::uint64_t offset,
                             std::size_t size) {
    if (opcode.trait == Opcode::Trait::kBranch) {
      const Label* label = find(labels_, target_of(offset, bits));
      return label != nullptr ? label->name : numbered(target_of(offset, bits));
    }
    const Label* literal =
        literals_.empty() || size == 4 ? nullptr : find(literals_, offset + size - 4);
    return literal != nullptr ? literal->name : std::string_view();
  }

  std::size_t print_zeros(Bytes code) {
    const std::size_t dwords = (std::ranges::find_if(code, std::identity()) - code.begin()) / 4;
    unkern::put(out_, ".fill ", dwords, ", 4, 0\n");
    return 4 * dwords;
  }

  char* write_margin(char* out, std::uint64_t offset, std::uint64_t bits,
                     bool has_two_dwords) const {
    if (!options_.positions && !options_.hex_code) return put(out, "        ");
    out = put(out, "/*");
    if (options_.positions) {
      out = offset >> 32 == 0 ? write_hex32(put(out, "0000"), offset) : write_hex(out, offset, 12);
      out = put_if(out, options_.hex_code, ": ");
    }
    if (options_.hex_code) {
      // Blanks go over the second dword or behind it, which takes no branch.
      out = write_hex32(put(write_hex32(out, bits), " "), bits >> 32);
      put(out - (has_two_dwords ? 0 : 8), "        ");
    }
    return put(out, "*/ ");
  }

  [[gnu::always_inline]] std::size_t print_instruction(Bytes code, std::size_t at,
                                                       std::uint64_t offset) {
    const auto bits = read_at<std::uint64_t>(code, at);
    const std::size_t size = 4 * std::size_t{writer_.count_dwords(bits)};
    const std::uint64_t own = bits & ~std::uint64_t{0} >> (size == 4 ? 32 : 0);
    const RecentLines::Line& recent = recent_.place_of(own);
    char* out = write_margin(out_.reserve(InstructionWriter::kRoom), offset, bits,
                             std::min(size, code.size() - at) == 8);
    if (recent.bits == own && (literals_.empty() || size == 4)) [[likely]] {
      std::memcpy(out, &recent, sizeof recent);
      out_.commit(out + recent.size);
    } else {
      out_.commit(out);
      print_afresh(code.subspan(at), offset, size, own);
    }
    return size;
  }

  [[gnu::noinline]] void print_afresh(Bytes code, std::uint64_t offset, std::size_t size,
                                      std::uint64_t own) {
    RecentLines::Line& recent = recent_.place_of(own);
    const Opcode* opcode = writer_.opcode_of(own);
    const std::string_view symbol = opcode != nullptr ? symbol_of(*opcode, own, offset, size) : "";
    char* out = out_.reserve(InstructionWriter::kRoom + 3 * symbol.size());
    char* end = opcode != nullptr ? writer_.write(out, *opcode, read_at<gcn::Word>(code, 0), symbol)
                                  : put(out, ".int ", Hex{own});
    out_.commit(end = put(end, "\n"));
    if (symbol.empty() && size <= sizeof own && end - out <= std::ssize(recent.text)) {
      std::memcpy(recent.text.data(), out, recent.text.size());
      recent.size = end - out;
      recent.bits = own;
    }
  }

  InstructionWriter writer_;
  RecentLines recent_;
  CodeOptions options_;
  std::string suffix_;  // of a numbered label
  TextBuffer& out_;
  TextSink sink_;

  std::vector<std::uint64_t> targets_;
  std::vector<Label> labels_;
  std::vector<Label> literals_;            // the relocations, as text
  std::vector<std::uint64_t> unfinished_;  // the starts of runs that end within an instruction
  bool is_sorted_ = true;
  std::size_t next_target_ = 0;
  std::size_t next_label_ = 0;
  std::array<char, 48> name_{};
};

CodePrinter::CodePrinter(const gcn::Table& table, const CodeOptions& options, unsigned section,
                         TextBuffer& out, TextSink sink)
    : impl_(std::make_unique<Impl>(table, options, out, std::move(sink))) {
  start_section(section);
}

CodePrinter::~CodePrinter() = default;

void CodePrinter::start_section(unsigned section) { impl_->start_section(section); }
void CodePrinter::add(const Label& label) { impl_->add(label); }
void CodePrinter::add(const Relocation& relocation) { impl_->add(relocation); }
void CodePrinter::scan(Bytes code, std::uint64_t start) { impl_->scan(code, start); }
void CodePrinter::set_wave32(bool is_on) { impl_->set_wave32(is_on); }
void CodePrinter::skip_labels_to(std::uint64_t offset) { impl_->skip_labels_to(offset); }
void CodePrinter::print_labels_to(std::uint64_t offset) { impl_->print_labels_to(offset); }
void CodePrinter::print(Bytes code, std::uint64_t start) { impl_->print(code, start); }
void CodePrinter::print_last_labels(std::uint64_t end) { impl_->print_last_labels(end); }

void disassemble(const Fragment& fragment, std::string_view processor, const CodeOptions& options,
                 const TextSink& sink) {
  const std::optional<Table> table = Table::built_in(processor);
  if (!table || table->gcn() == nullptr) fail(printable(processor), " is none of AMD's processors");
  TextBuffer out;
  CodePrinter printer(*table->gcn(), options, fragment.section, out, sink);
  for (const Label& label : fragment.labels) printer.add(label);
  for (const Relocation& relocation : fragment.relocations) printer.add(relocation);
  printer.print_whole(fragment.code, fragment.start);
  sink(out.view());
}

}  // namespace unkern::clrx
