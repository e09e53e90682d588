#pragma once

#include <span>
#include <string>

#include "base/bytes.h"
#include "sass/control.h"

namespace unkern::sass {

/// A function within a kernel.
struct Symbol {
  std::uint64_t offset = 0;
  std::string label;
  std::string comment;
};

/// Some text that belongs to the instruction at an offset.
struct Remark {
  std::uint64_t offset;
  std::string text;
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

}  // namespace unkern::sass
