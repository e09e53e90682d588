#include "sass/verifier.h"

#include <unkern/error.h>

namespace unkern::sass {

Counts Verifier::verify(const Code& code) {
  text_.clear();
  Counts counts{code.size(), printer_.print_source(code, false, text_), code.size()};
  try {
    const base::Source source(text_.view(), "");
    assembler_.begin(source, code.base);
    source.for_each_line([&](std::string_view line) { assembler_.take(line); });
    const std::span<const Word> words = assembler_.finish();
    if (words.size() != code.size()) return counts;
    for (std::size_t i = 0; i < words.size(); ++i) counts.differences -= words[i] == code.word(i) ? 1 : 0;
  } catch (const Error&) {
    return counts;
  }
  return counts;
}

}  // namespace unkern::sass
