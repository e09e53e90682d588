// Constant folding in the text of a line: `[R2+4*STRIDE]` becomes `[R2+256]`. It knows no
// instruction's operands. It replaces each longest stretch that has a value, and copies the rest,
// so plain numbers, registers, labels and names that are not defined yet stay as they are written.
#pragma once

#include "text/dialect.h"

namespace unkern {

/// What a name stands for, if anything.
struct Meaning {
  std::optional<std::int64_t> value;
  bool is_hex = false;
  std::string_view alias;  // text to put in its place, such as a register or a label
  bool is_place = false;   // the value is an offset in bank 0
  bool is_set_again = false;
};

Meaning predefined_meaning(const Dialect& dialect, std::string_view name);

class Folder {
 public:
  using Lookup = std::function<Meaning(std::string_view name)>;

  /// The dialect must outlive it, and may change.
  Folder(const Dialect& dialect, Lookup lookup);
  Folder(const Folder&) = delete;

  // These blame what can have no value, such as a division by zero.

  /// An instruction or a directive, without its labels and comments.
  void fold_line(std::string_view line, std::string& out);
  void fold_expression(std::string_view text, std::string& out);
  /// The value of a whole expression, if it has one.
  Meaning evaluate(std::string_view text);
  std::int64_t require(std::string_view text);
  /// The same for the expression that starts `text`, which it removes.
  std::int64_t take_value(std::string_view& text);

 private:
  enum class Expect : std::uint8_t { kExpression, kFactor, kOperator };
  enum class Bracket : std::uint8_t { kPlain, kIndex, kVirtualIndex, kBankZero };

  void fold_directive(std::string_view line);
  bool fold_variable();
  void fold_instruction(std::string_view line);
  void fold(std::string_view text, bool is_value);
  Expect step(Expect expect);
  Expect take_word(Expect expect);
  void take_name(std::string_view name);
  Expect take_mark();
  bool take_constant(Expect expect);
  bool take_offset();
  bool is_keyword(std::string_view name) const;
  bool is_reserved(std::string_view word);
  void write(std::int64_t value, std::string_view spelling);
  void copy(std::size_t size);
  Meaning look_up(std::string_view name);
  ExpressionReader reader(std::string_view text);

  const Dialect& dialect_;
  const Lookup lookup_;
  const Names names_;

  std::string* out_ = nullptr;
  const char* start_ = nullptr;
  std::string_view rest_;
  std::vector<Bracket> brackets_;
  bool is_value_ = false;  // no register can stand here
  bool has_hex_symbol_ = false;
  bool is_instruction_ = false;
  bool starts_round_ = false;  // the expression that is being read starts with `(`
  WordContext context_;
};

/// A line with no symbols but the dialect's.
std::string fold_alone(const Dialect& dialect, std::string_view line);

}  // namespace unkern
