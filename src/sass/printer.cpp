#include "sass/printer.h"

#include <algorithm>

#include "isa/hex_digits.h"
#include "base/text.h"

namespace unkern::sass {
namespace {

using isa::Fidelity;
using isa::Stencils;

// Enough for all that a line has besides its stencil and its padding.
constexpr std::size_t kFrameRoom = 96;
constexpr std::size_t kVendorMargin = 33;  // what a line has besides its address and its text
constexpr std::size_t kHexColumn = 84;
constexpr std::size_t kSymbolCommentColumn = 36;

template <std::size_t kSize>
char* write(char* out, const char (&text)[kSize]) {
  std::memcpy(out, text, kSize - 1);
  return out + kSize - 1;
}

char* write_word(char* out, Word word) {
  out = isa::write_hex64(write(out, "0x"), isa::high_half(word));
  return isa::write_hex64(out, isa::low_half(word));
}

void put_raw(Word word, std::size_t indent, TextBuffer& out) {
  char* end = std::fill_n(out.reserve(kFrameRoom), indent, ' ');
  out.commit(write_word(write(end, ".inst "), word));
}

void put_hex_comment(Word word, std::uint64_t address, std::size_t column, TextBuffer& out) {
  char* end = out.reserve(kHexColumn + kFrameRoom);
  end = std::fill_n(end, std::max(kHexColumn, column + 1) - column, ' ');
  end = isa::write_hex(write(end, "/* "), address, 4);
  out.commit(write(write_word(write(end, ": "), word), " */"));
}

char* write_half(char* out, std::size_t blanks, std::uint64_t half) {
  return write(isa::write_hex64(write(std::fill_n(out, blanks, ' '), "/* 0x"), half), " */\n");
}

}  // namespace

/// The names of a kernel's branch targets: its symbols, and `.L0`, `.L1` and so on for the rest.
class Printer::Labels {
 public:
  Labels(const Code& code, const isa::Table& table) : code_(code), marks_(code.size() + 1) {
    for (std::size_t i = 0; i < code.size(); ++i) mark_targets(table, code.word(i), code.address(i));
    for (const Symbol& symbol : code.symbols) {
      marks_[symbol.offset / kWordSize] = kSymbol;
      longest_ = std::max(longest_, symbol.label.size());
    }
    std::uint32_t next = kFirstNumber;
    for (std::uint32_t& mark : marks_) mark = mark == kFirstNumber ? next++ : mark;
  }

  /// How much more than a number `write` may need.
  std::size_t longest() const { return longest_; }

  /// Null if the address has no label.
  char* write(char* out, std::uint64_t address) const {
    const auto index = index_of(address);
    if (!index || marks_[*index] == kNone) return nullptr;
    if (marks_[*index] == kSymbol) return std::ranges::copy(symbols_at(*index)[0].label, out).out;
    return std::to_chars(sass::write(out, ".L"), out + 16, marks_[*index] - kFirstNumber).ptr;
  }

  void put_lines(std::size_t index, TextBuffer& out) const {
    if (marks_[index] == kNone) return;
    if (marks_[index] != kSymbol) return base::put(out, ".L", marks_[index] - kFirstNumber, ":\n");
    for (const Symbol& symbol : symbols_at(index)) {
      std::string line = symbol.label + ':';
      if (!symbol.comment.empty()) {
        line.resize(std::max(line.size() + 2, kSymbolCommentColumn), ' ');
        base::put(line, "// ", symbol.comment);
      }
      base::put(out, line, "\n");
    }
  }

 private:
  enum : std::uint32_t { kNone, kSymbol, kFirstNumber };

  std::optional<std::size_t> index_of(std::uint64_t address) const {
    const std::uint64_t offset = address - code_.base;
    if (offset % kWordSize != 0 || offset > code_.bytes.size()) return {};
    return offset / kWordSize;
  }

  std::span<const Symbol> symbols_at(std::size_t index) const {
    return std::ranges::equal_range(code_.symbols, index * kWordSize, {}, &Symbol::offset);
  }

  void mark_targets(const isa::Table& table, Word word, std::uint64_t address) {
    const isa::Form* form = table.find_form(word);
    if (form == nullptr || !form->has_code_address) return;
    const auto decoded = isa::decode(table, word);
    if (!decoded) return;
    isa::for_each_atom(table, *decoded, [&](const isa::Atom& atom) {
      if (!atom.is_field() || !table.field(atom).relative) return;
      if (const auto index = index_of(table.field(atom).value(word, address))) {
        marks_[*index] = kFirstNumber;
      }
    });
  }

  const Code& code_;
  std::vector<std::uint32_t> marks_;  // for each instruction, and for the end
  std::size_t longest_ = 0;
};

Printer::Printer(Table table)
    : owner_(std::move(table)),
      table_(owner_.impl()),
      rules_(table_),
      codec_(table_),
      lossless_(table_, codec_, Fidelity::kLossless),
      vendor_(table_, codec_, Fidelity::kVendor) {}

const isa::Form* Printer::legal_form(Word word) const {
  const isa::Form* form = table_.find_form(word);
  return form != nullptr && rules_.objection(word, form->traits) == nullptr ? form : nullptr;
}

bool Printer::put_source_text(Word word, std::uint64_t address, const Labels& labels,
                              TextBuffer& out) {
  const isa::Form* form = legal_form(word);
  if (form == nullptr) return false;
  const Shape& shape = lossless_.find(*form, word);
  std::string pins;
  if (shape.kind != Shape::Kind::kComplete) [[unlikely]] {
    auto spelling = shape.kind == Shape::Kind::kRaw ? std::nullopt : codec_.spell(word, address);
    if (!spelling) return false;
    pins = std::move(spelling->pins);
  }

  char* end = out.reserve(kFrameRoom + pins.size() + Stencils::room_for(shape.stencil) +
                          shape.stencil.count * labels.longest());
  end = Control::of(word).write(write(end, "    "));
  end = lossless_.stencils().write(end, shape.stencil, word, [&](char* at, const isa::Field& field) {
    char* label_end = field.relative ? labels.write(at, field.value(word, address)) : nullptr;
    return label_end != nullptr ? label_end : field.write(at, word, address, Fidelity::kLossless);
  });
  out.commit(write(std::ranges::copy(pins, end).out, " ;"));
  return true;
}

std::size_t Printer::print_source(const Code& code, bool hex, TextBuffer& out) {
  const Labels labels(code, table_);
  std::size_t raw = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    labels.put_lines(i, out);
    const Word word = code.word(i);
    const std::size_t start = out.size();
    if (!put_source_text(word, code.address(i), labels, out)) {
      put_raw(word, 4, out);
      ++raw;
    }
    if (hex) put_hex_comment(word, code.address(i), out.size() - start, out);
    out.commit(write(out.reserve(1), "\n"));
  }
  labels.put_lines(code.size(), out);
  return raw;
}

void Printer::put_vendor_text(Word word, std::uint64_t address, TextBuffer& out) {
  const isa::Form* form = legal_form(word);
  const Shape* shape = form != nullptr ? &vendor_.find(*form, word) : nullptr;
  if (shape == nullptr || shape->kind == Shape::Kind::kRaw) {
    return put_raw(word, ShapeCache::kGuardWidth, out);
  }
  char* end = out.reserve(kFrameRoom + Stencils::room_for(shape->stencil));
  end = vendor_.stencils().write(end, shape->stencil, word, [&](char* at, const isa::Field& field) {
    return field.write(at, word, address, Fidelity::kVendor);
  });
  *end = ' ';
  end += rules_.has_effect(word, form->traits) ? 1 : 0;
  out.commit(write(end, ";"));
}

std::size_t Printer::widest(const Code& code) {
  TextBuffer text;
  std::size_t width = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    text.clear();
    put_vendor_text(code.word(i), code.address(i), text);
    const std::size_t indent = text.view().find_first_not_of(' ');
    width = std::max(width, isa::hex_digits(code.address(i), 4) + text.size() - indent);
  }
  return width;
}

void Printer::print_cuobjdump(const Code& code, TextBuffer& out, std::size_t width) {
  const std::size_t column = kVendorMargin + width;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const Word word = code.word(i);
    const std::size_t line_start = out.size();
    char* end = isa::write_hex(write(out.reserve(kFrameRoom), "        /*"), code.address(i), 4);
    out.commit(write(end, "*/            "));
    put_vendor_text(word, code.address(i), out);

    const std::size_t blanks = column - std::min(column, out.size() - line_start);
    end = write_half(out.reserve(2 * column + kFrameRoom), blanks, isa::low_half(word));
    out.commit(write_half(end, column, isa::high_half(word)));
  }
}

}  // namespace unkern::sass
