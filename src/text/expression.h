// Integer expressions, as llvm-mc works them out: in 64 bits, with the precedence of the GNU
// assembler. A comparison that holds is -1, and `>>` shifts zeros in.
#pragma once

#include <functional>
#include <span>

#include "support/source.h"

namespace unkern {

using Names = std::function<std::optional<std::int64_t>(std::string_view)>;
/// Those besides `max`, `or` and `alignto`.
using Functions =
    std::function<std::optional<std::int64_t>(std::string_view, std::span<const std::int64_t>)>;

/// Takes expressions from the start of a text. After an empty result, only ask it why.
class ExpressionReader {
 public:
  using Value = std::optional<std::int64_t>;

  /// It keeps all three by reference.
  ExpressionReader(std::string_view text, const Names& names, const Functions& functions)
      : rest_(text), names_(names), functions_(functions) {}

  Value expression();
  /// What stands between the `+` and `-` of a sum.
  Value term();
  /// A number, a name or a bracket, with any signs before it.
  Value factor();
  /// An expression that takes all of the text.
  Value whole();

  std::string_view rest() const { return rest_; }
  /// Whether no symbol that is defined later could mend it, as after a division by zero.
  bool is_undefined() const { return failure_ > Failure::kUnknown; }
  [[noreturn]] void blame_failure() const;

 private:
  enum class Failure : std::uint8_t { kSyntax, kUnknown, kDivision, kShift, kDepth };

  Value chain(unsigned precedence);
  Value unsigned_factor();
  Value character();
  Value call(std::string_view name);
  bool accept(char mark);
  Value fail_at(const char* at, Failure failure);

  std::string_view rest_;
  const Names& names_;
  const Functions& functions_;
  unsigned depth_ = 0;
  Failure failure_ = Failure::kSyntax;
  const char* failed_at_ = nullptr;
};

/// Empty unless all of the text is an expression that has a value.
std::optional<std::int64_t> evaluate(std::string_view text, const Names& names = {},
                                     const Functions& functions = {});

/// Decimal, hexadecimal, binary or octal, with or without a sign.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// A decimal with a point or an exponent.
std::optional<double> parse_real(std::string_view text);

}  // namespace unkern
