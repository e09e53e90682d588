// A kernel's instructions, in a form that edits in any place are quick on.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/function.h"
#include "support/strings.h"

namespace unkern::passes {

/// An instruction, with the marks between it and the one before.
struct Line {
  ir::Instruction instruction;
  std::vector<ir::Mark> lead;   // labels, data and directives: they belong to the place
  std::vector<ir::Mark> bound;  // `.fixed` and `.reloc`: they belong to the instruction
  std::optional<std::uint32_t> original_offset;

  std::string_view text() const { return trim(instruction.text); }
};

/// Lines in order, each under a number that it keeps for good. They lie in two stacks that meet
/// where the last edit was, so a pass in either direction takes linear time.
class Lines {
 public:
  using Id = std::uint32_t;

  std::size_t size() const { return before_.size() + after_.size(); }
  Id at(std::size_t index) const {
    return index < before_.size() ? before_[index] : after_[size() - 1 - index];
  }
  /// All that have been given out are below this.
  std::size_t ids() const { return entries_.size(); }
  /// Empty once it is erased.
  std::optional<std::size_t> index_of(Id id) const;

  Line& operator[](Id id) { return entries_[id].line; }
  const Line& operator[](Id id) const { return entries_[id].line; }

  void reserve(std::size_t count);
  void insert(std::size_t index, Line line);
  void erase(std::size_t index);
  /// Puts an erased line back.
  void restore(std::size_t index, Id id);

 private:
  enum class Stack : std::uint8_t { kBefore, kAfter, kErased };
  struct Entry {
    Line line;
    std::uint32_t height;
    Stack stack;
  };

  void push(Stack stack, Id id);
  void part_at(std::size_t index);

  std::vector<Entry> entries_;
  std::vector<Id> before_;
  std::vector<Id> after_;  // last first
};

}  // namespace unkern::passes
