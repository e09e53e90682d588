#pragma once

#include <span>
#include <string>

#include "ir/instruction.h"
#include "support/bytes.h"
#include "target/nvidia/sass/control.h"

namespace unkern::sass {

/// A label stands for its instruction's entry. `at(label)` is the instruction's own word.
inline constexpr std::string_view kOwnWord = "at";
/// Says that Kepler code is instructions alone.
inline constexpr std::string_view kNoControlWords = ".no_control_words";

inline Word word_of(const ir::Instruction& instruction) {
  return read_at<Word>(instruction.encoding.data, 0, "an instruction");
}

inline void set_word(ir::Instruction& instruction, Word word) {
  std::memcpy(instruction.encoding.data.data(), &word, instruction.encoding.size = sizeof word);
}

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

/// A kernel's instructions, each with its control bits.
class Code {
 public:
  /// `bytes` are whole granules of the generation's layout, and must outlive it.
  Code(const Generation& generation, Bytes bytes, std::uint64_t first_address = 0)
      : layout(generation.layout.for_code(bytes)),
        base(first_address),
        bytes_(bytes),
        unpacked_(layout.is_wide() ? std::vector<Word>() : layout.unpack(bytes)),
        words_(layout.is_wide() ? bytes : bytes_of_all(unpacked_)) {}
  Code(const Layout& own_layout, std::span<const Word> words, std::uint64_t first_address = 0)
      : layout(own_layout), base(first_address), words_(bytes_of_all(words)) {}
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  std::size_t size() const { return words_.size() / sizeof(Word); }
  Word word(std::size_t index) const {
    return read_at<Word>(words_, index * sizeof(Word), "an instruction");
  }
  /// The one that stands right before the instruction, if any does.
  std::optional<std::uint64_t> control_word(std::size_t index) const {
    if (layout.bundle == 0 || index % layout.bundle != 0) return {};
    return read_at<std::uint64_t>(bytes_, layout.entry(index), "a control word");
  }
  /// How many instructions come before a bare tail; and that as the vendor's tools see it.
  std::size_t size_without_tail() const {
    return size() - (layout.has_bare_tail(bytes_) ? layout.bundle : 0);
  }
  Code tail(const Generation& generation) const {
    const std::uint64_t start = layout.entry(size_without_tail());
    return {generation, bytes_.subspan(start), base + start};
  }
  std::uint64_t offset(std::size_t index) const { return layout.address(index); }
  std::uint64_t address(std::size_t index) const { return base + offset(index); }
  /// The size in memory.
  std::uint64_t end() const { return layout.entry(size()); }
  /// Whether the offset is that of an instruction, of its control word, or of the end.
  bool is_line(std::uint64_t at) const { return layout.is_aligned(at) && at <= end(); }

  const Layout layout;
  const std::uint64_t base;
  std::span<const Symbol> symbols;  // by offset

 private:
  Bytes bytes_;
  std::vector<Word> unpacked_;
  Bytes words_;
};

}  // namespace unkern::sass
