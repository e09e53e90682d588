#pragma once

#include <mutex>

#include "support/source.h"

namespace unkern {

/// Names the lines of a source by places in them. It counts them once, when it is first asked.
class LineIndex {
 public:
  explicit LineIndex(const Source& source) : source_(source) {}

  /// "line 12"; empty for a place that is not in the source.
  std::string name(const char* at) {
    const std::string_view code = source_.code();
    if (std::less<>()(at, code.data()) || std::less<>()(code.data() + code.size(), at)) return {};
    std::call_once(is_counted_, [&] {
      for (std::size_t end = 0; (end = code.find('\n', end)) < code.size(); ++end)
        ends_.push_back(&code[end]);
    });
    return source_.name_line(std::ranges::lower_bound(ends_, at) - ends_.begin() + 1);
  }

 private:
  const Source& source_;
  std::vector<const char*> ends_;
  std::once_flag is_counted_;
};

}  // namespace unkern
