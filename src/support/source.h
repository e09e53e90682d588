#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/strings.h"
#include "support/text.h"

namespace unkern {

/// What is wrong at some place in a line of a Source. It is thrown, and collected into Faults.
struct Fault {
  const char* at;
  std::string problem;
  std::vector<std::string> hints;  // lines to show below it
};

template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void blame(const char* at, const Pieces&... pieces) {
  throw Fault{at,
              concat(pieces...)};  // NOLINT(hicpp-exception-baseclass): never leaves the library
}

/// A value, and the place that states it.
template <typename T>
struct Stated {
  T value;
  const char* at;
};

/// Blames `at` if the slot is taken.
template <typename T>
void state(std::optional<Stated<T>>& slot, const char* at, T value) {
  if (slot) blame(at, "this kernel has said that already");
  slot = {std::move(value), at};
}

/// Lines that were made from those of a Source, each with the place of its original.
using Rewrites = std::deque<Stated<std::string>>;

class Faults {
 public:
  /// More than anyone reads. Past this, nothing more is attempted.
  static constexpr std::size_t kMost = 200;

  /// Runs `action`, and notes what it throws.
  template <typename Action>
  void attempt(const Action& action) {
    try {
      if (list.size() < kMost) action();
    } catch (Fault& fault) {
      list.push_back(std::move(fault));
    }
  }

  std::vector<Fault> list;
};

/// Takes the first line from `rest`, without the blanks around it.
std::string_view take_line(std::string_view& rest);

/// The same with its blanks, and with any kind of line end.
std::string_view take_any_line(std::string_view& rest);

std::string_view without_byte_order_mark(std::string_view text);

/// Where the lines of a text come from, if it was made by expanding macros. They count from 1.
class Origins {
 public:
  virtual ~Origins() = default;

  /// The whole message for a fault in that line, which reads `text`.
  virtual std::string describe(const Fault& fault, std::string_view text,
                               std::size_t line) const = 0;
  /// "NAME:LINE"
  virtual std::string locate(std::size_t line) const = 0;
  /// Such as "line 3 of tiles.inc (from line 40)".
  virtual std::string name_line(std::size_t line) const = 0;
  /// What the text itself had to say, as with `.warning`.
  virtual std::vector<std::string> notes() const = 0;
};

/// The part of the text's first line that is around a column, and a caret below it.
std::string point_at(std::string_view text, std::size_t column);

/// A listing as someone saved it. Its lines come out free of comments, and any piece of one can be
/// blamed for an error.
class Source {
 public:
  /// `text` must outlive it. Throws Error for what is not text, has too long a line, or leaves a
  /// comment open.
  Source(std::string_view text, std::string name);
  /// Of code that was made from other sources. `origins` must outlive it.
  Source(std::string code, std::string name, const Origins& origins)
      : name_(std::move(name)), code_(std::move(code)), origins_(&origins) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// The text with blanks for its comments and plain line ends.
  std::string_view code() const { return code_; }

  /// The text with its comments, from a place in code() on. Not for code that was made.
  std::string_view written_from(const char* at) const { return text_.substr(at - code_.data()); }

  const std::string& name() const { return name_; }

  /// "line 12": what the user calls that line of code().
  std::string name_line(std::size_t line) const {
    return origins_ != nullptr ? origins_->name_line(line) : concat("line ", line);
  }

  /// From now on, a place in one of these lines can be blamed too.
  void adopt(std::shared_ptr<const Rewrites> lines) const { rewrites_.push_back(std::move(lines)); }

  /// "NAME:LINE: problem" for each, in order.
  std::vector<std::string> describe_notes(std::vector<Fault> notes) const;

  /// Unless there are none, throws an Error with "NAME:LINE:COLUMN: problem", the line, and a caret
  /// for each fault.
  void report(std::vector<Fault> faults) const;

 private:
  std::string describe(const Fault& fault, std::size_t line) const;
  std::vector<std::size_t> sort_and_locate(std::vector<Fault>& faults) const;
  std::vector<Fault> find_lookalikes(std::span<const Fault> faults) const;
  void find_originals(std::vector<Fault>& faults) const;
  void check_line_lengths() const;
  void blank_out_comments();

  std::string_view text_;
  std::string name_;
  std::string code_;  // as long as the text, so that places in it are places in the text
  const Origins* origins_ = nullptr;

  mutable std::vector<std::shared_ptr<const Rewrites>> rewrites_;
};

/// The size of the name that starts `text`, bare or in quotes as quote_name writes it; 0 if none.
std::size_t name_size(std::string_view text);

/// Whether that name is this bare one, in any letter case.
inline bool starts_with_name(std::string_view text, std::string_view name) {
  return equal_ignoring_case(text.substr(0, name.size()), name) &&
         (text.size() == name.size() || !is_in_bare_name(text[name.size()]));
}

/// The size of what starts with a quote. If that is never closed, the rest of its line.
std::size_t quoted_size(std::string_view text);

/// The name that such a token stands for. Blames an escape that quote_name does not write.
std::string unquote_name(std::string_view token);

}  // namespace unkern
