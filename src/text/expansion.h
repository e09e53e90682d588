// A listing with its macros expanded and its expressions worked out, as llvm-mc would. Text becomes
// text, so nothing that reads a listing need know of macros: a fault in the result is shown at the
// line that was written.
#pragma once

#include <filesystem>
#include <map>

#include <unkern/assemble.h>

#include "support/input_file.h"
#include "text/dialect.h"
#include "text/provenance.h"
#include "text/symbol_table.h"

namespace unkern {

class Expansion {
 public:
  /// Arithmetic alone in an instruction is not worth a search, since the assemblers can do it.
  enum class When : bool { kIfItHasMacros, kAlways };

  /// `text` must outlive it. Of the options it reads the name, the default architecture and
  /// `macros`. Throws Error.
  Expansion(std::string_view text, const AssembleOptions& options, Dialects dialects,
            When when = When::kIfItHasMacros);
  Expansion(const Expansion&) = delete;

  /// No line of it defines a symbol, except one of the dialect's counters. A name that had no value
  /// at its line is still there; symbols().evaluate() may know it by now. `1:` has become a label
  /// that starts with `.L`, and so has the `.` of `.set here, .`.
  const Source& source() const { return expanded_ ? *expanded_ : written_; }
  const Source& written() const { return written_; }

  /// As they are at the end of the text.
  const SymbolTable& symbols() const { return symbols_; }

 private:
  friend class Expander;

  struct Included {
    explicit Included(const std::filesystem::path& path);

    InputFile file;
    Source source;
    std::uint32_t first_line = 0;
  };

  const Source written_;
  std::map<std::filesystem::path, Included> included_;
  Provenance provenance_;
  SymbolTable symbols_;
  std::optional<Source> expanded_;
};

}  // namespace unkern
