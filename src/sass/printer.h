#pragma once

#include <span>
#include <string>
#include <vector>

#include <unkern/table.h>

#include "base/bytes.h"
#include "base/text_buffer.h"
#include "sass/shape_cache.h"

namespace unkern::sass {

struct Symbol {
  std::uint64_t offset = 0;
  std::string label;
  std::string comment;
};

struct Code {
  Bytes bytes;  // whole words
  std::uint64_t base = 0;
  std::span<const Symbol> symbols;  // by offset

  std::size_t size() const { return bytes.size() / kWordSize; }
  std::uint64_t address(std::size_t index) const { return base + index * kWordSize; }
  Word word(std::size_t index) const {
    return base::read<Word>(bytes, index * kWordSize, "an instruction");
  }
};

/// Prints the instruction lines of a kernel. It learns as it goes, so keep one for each thread.
class Printer {
 public:
  explicit Printer(Table table);
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;

  /// Returns the number of raw words.
  std::size_t print_source(const Code& code, bool hex, TextBuffer& out);

  /// The words stand to the right of `width`, which is widest() of this code or more.
  void print_cuobjdump(const Code& code, TextBuffer& out, std::size_t width);
  std::size_t widest(const Code& code);

 private:
  class Labels;

  const isa::Form* legal_form(Word word) const;
  bool put_source_text(Word word, std::uint64_t address, const Labels& labels, TextBuffer& out);
  void put_vendor_text(Word word, std::uint64_t address, TextBuffer& out);

  Table owner_;
  const isa::Table& table_;
  ControlRules rules_;
  Codec codec_;
  ShapeCache lossless_;
  ShapeCache vendor_;
};

}  // namespace unkern::sass
