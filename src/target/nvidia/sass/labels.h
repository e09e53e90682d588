#pragma once

#include <vector>

#include "support/text_buffer.h"
#include "target/nvidia/sass/addresses.h"

namespace unkern::sass {

/// All that a listing shows besides the instructions themselves: the labels, which are the kernel's
/// symbols and `.L0`, `.L1` and so on for the rest; lines of other kinds; and remarks on a line.
class Labels {
 public:
  struct Mark {
    enum : std::uint32_t { kNone, kSymbol, kFirstNumber };
    std::uint32_t label = kNone;
    Spelled spelled = Spelled::kAsUsual;
    bool has_lines = false;
    bool has_remarks = false;
    bool is_return = false;

    bool is_plain() const { return std::bit_cast<std::uint64_t>(*this) == 0; }
  };

  /// `more` are other offsets that need a label.
  Labels(const Code& code, const CodeAddresses& addresses,
         std::span<const std::uint64_t> more = {});

  /// A line to stand before the instruction, or before the end. Each kind goes in by offset.
  void add_lines(std::vector<Remark> lines);
  /// Text to stand before the instruction's semicolon.
  void add_remarks(std::vector<Remark> remarks);

  const Mark& mark(std::size_t index) const { return marks_[index]; }

  /// How much more than a number `write` may need.
  std::size_t longest() const { return longest_; }
  /// Null if the address has no label.
  char* write(char* out, std::uint64_t address) const;
  /// The label, or else the number.
  std::string name(std::uint64_t offset) const;

  void put_lines(std::size_t index, TextBuffer& out) const;
  void put_remarks(std::size_t index, std::string& out) const;

 private:
  std::span<const Symbol> symbols_at(std::size_t index) const;

  const Code& code_;
  std::vector<Mark> marks_;  // for each instruction, and for the end
  std::vector<Remark> lines_;
  std::vector<Remark> remarks_;
  std::size_t longest_ = 0;
};

}  // namespace unkern::sass
