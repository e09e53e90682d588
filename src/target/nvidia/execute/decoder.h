// Takes an instruction's typed parts apart for its meaning, operand by operand.
//
// A meaning asks for the modifiers that it knows. One that nobody has asked for, like an operand
// that is left over, makes the instruction *not implemented*, so nothing is ever guessed.

#pragma once

#include <memory>
#include <span>

#include "ir/instruction.h"
#include "ir/parts.h"
#include "target/nvidia/execute/action.h"

namespace unkern::execute {

class Program;

/// What Decoder::refuse throws.
struct NotImplemented {};

class Decoder {
 public:
  /// `relocated` stands for the instruction's last number.
  Decoder(Program& in, std::size_t function, const ir::Instruction& of, ir::Parts parts,
          std::optional<u64> relocated);

  Program& program;
  const ir::Instruction& instruction;

  [[noreturn]] static void refuse();
  static void require(bool condition) {
    if (!condition) refuse();
  }

  std::string_view mnemonic() const { return parts_.opcode; }

  // Modifiers go without their dots, and lists of them are parted by blanks. Each is taken once.

  bool has(std::string_view modifier);
  /// For those that change no result, such as hints to caches.
  void ignore(std::string_view modifiers);
  /// The place in the list of the first modifier that is in it.
  std::optional<unsigned> one_of(std::string_view modifiers);
  unsigned exactly_one_of(std::string_view modifiers);
  /// The same for what follows the next operand, as in `R2.H0_H0`. It comes before taking that.
  std::optional<unsigned> suffix_of(std::string_view suffixes);

  // Operands, in their order.

  std::size_t left() const { return parts_.operands.size() - next_; }
  bool next_is(OperandKind kind) const { return left() != 0 && peek().kind == kind; }
  bool next_is_number() const {
    return next_is(OperandKind::kInteger) || next_is(OperandKind::kFloat);
  }
  const ir::Operand& peek() const { return peek_after(0); }
  const ir::Operand& peek_after(std::size_t count) const;
  /// For a meaning that reads the operand by itself.
  const ir::Operand& take();
  /// Takes it only if it is spelled so.
  bool take(std::string_view text);

  /// A register, an immediate or a constant, of so many rows.
  template <typename T = u32>
  In<T> in(unsigned rows = sizeof(T) / 4) {
    require(sign_marks().empty());
    return typed<T>(source(rows, std::is_floating_point_v<T>));
  }
  /// The same, perhaps with `-` or `|…|` if it is a float, and otherwise with `~`.
  template <typename T>
  Signed<T> signed_in() {
    const auto [keep, flip] = signs(std::is_floating_point_v<T> ? 1U << 31 : 0);
    return {typed<T>(source(sizeof(T) / 4, std::is_floating_point_v<T>)), keep, flip};
  }
  /// An integer's `-` becomes `~`, and adds one to `ones`.
  template <typename T>
  Signed<T> addend(u32& ones) {
    const std::string_view marks = sign_marks();
    require(marks.empty() || marks == "-" || marks == "~");
    ones += marks == "-" ? 1 : 0;
    return {typed<T>(source(sizeof(T) / 4, false)), ~0U, all_if(!marks.empty())};
  }
  /// Two halves, with their signs. An immediate is two numbers, the upper first.
  Signed<u32> halves();

  Out out(unsigned rows = 1);
  Predicate predicate();
  Predicate optional_predicate(bool otherwise);
  PredicateOut predicate_out();
  PredicateOut optional_predicate_out();
  s64 number();
  /// `is_wide` says that a base register is a pair unless it says otherwise.
  Address address(bool is_wide);
  /// The same for `c[0x3][R2+0x8]`, with the bank.
  std::pair<unsigned, Address> constant_address();
  /// A branch's target. Null if no instruction starts there.
  const Operation* target();

  /// One that an operand only names, such as the UR4 of `gdesc[UR4]`.
  In<> register_in(const ir::RegisterRange& name, unsigned rows);
  In<> constant(std::span<const u32> words);
  Predicate guard() const { return guard_; }
  /// The instruction then always runs, for all active lanes.
  Predicate take_guard() { return std::exchange(guard_, {}); }
  /// The address of the function's first instruction.
  u64 function_address() const;
  /// For Worker::note, by which an action says that it has run and may differ from a GPU.
  unsigned approximation(std::string name);
  /// What is too large to capture lives as long as the program.
  template <typename T>
  const T* keep(T value) {
    auto kept = std::make_shared<const T>(std::move(value));
    keep_alive(kept);
    return kept.get();
  }

  /// Refuses unless all has been taken.
  Operation finish(const Action& action) const;

 private:
  template <typename T>
  static In<T> typed(In<> in) {
    return {in.row, in.is_constant};
  }
  std::string_view sign_marks() const;
  std::pair<u32, u32> signs(u32 sign_bits) const;
  In<> source(unsigned rows, bool is_float);
  In<> immediate(const ir::Operand& operand, unsigned rows, bool is_float);
  u32 immediate_field() const;
  s64 value_of(const ir::Operand& number) const;
  Address address_in(const ir::Operand& operand, bool is_wide);
  void keep_alive(std::shared_ptr<const void> kept);

  std::size_t function_;
  ir::Parts parts_;
  std::optional<u64> relocated_;
  std::size_t next_ = 0;
  unsigned suffixes_taken_ = 0;  // of the next operand
  Predicate guard_;
};

/// An opcode's meaning. Its uniform twin, whose name has a U in front, has the same.
struct Meaning {
  std::string_view mnemonics;
  Action (*decode)(Decoder&);
};
using Meanings = std::span<const Meaning>;

}  // namespace unkern::execute
