#pragma once

#include <string>
#include <string_view>

namespace unkern::base {

/// A listing as someone saved it. Its lines come out free of comments, and any piece of one can be
/// blamed for an error.
class Source {
 public:
  /// `text` must outlive it. Throws Error for what is not text, or leaves a comment open.
  Source(std::string_view text, std::string name);

  /// Calls `take` with each line that holds anything, without the blanks around it.
  template <typename Taker>
  void for_each_line(Taker take) const {
    for (std::string_view rest = code_; !rest.empty();) {
      const std::string_view line = take_line(rest);
      if (!line.empty()) take(line);
    }
  }

  /// Throws "NAME:LINE:COLUMN: problem", the line, and a caret under `at`, which points into a line.
  [[noreturn]] void fail(const char* at, std::string_view problem) const;

 private:
  static std::string_view take_line(std::string_view& rest);
  void blank_out_comments();

  std::string_view text_;
  std::string name_;
  std::string code_;  // as long as the text, so that places in it are places in the text
};

/// The size of the name that starts `text`, bare or in quotes as quote_name writes it; 0 if none.
std::size_t name_size(std::string_view text);

}  // namespace unkern::base
