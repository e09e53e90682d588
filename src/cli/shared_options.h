// Options that mean the same in every command that has them.
#pragma once

#include <optional>
#include <string>

#include <unkern/assemble.h>
#include <unkern/disassemble.h>
#include <unkern/table.h>

#include "cli/arguments.h"
#include "support/input_file.h"

namespace unkern::cli {

/// The selection and -j.
void add_selection(Arguments& arguments, Scope& scope);

/// One FILE, the selection and -j.
void add_input(Arguments& arguments, std::string& file, Scope& scope,
               FileKind kind = FileKind::kOther);

/// -o, for text. It starts out as "-", which is standard output.
void add_output(Arguments& arguments, std::string& path);

/// --allow-hazards and --reschedule.
void add_scheduling(Arguments& arguments, SchedulingOptions& options);

/// -I and --defsym.
void add_macros(Arguments& arguments, MacroOptions& options);

/// Throws Error if the output is a file that the text includes.
void check_is_not_included(const std::string& output, const InputFile& text,
                           const AssembleOptions& options);

/// A binary, or a listing in any style.
Binary load_code(const std::string& file, const DecodeOptions& options,
                 Purpose purpose = Purpose::kPrinting);
/// The same, for a file that is open already.
Binary load_code(const InputFile& input, const std::string& path, const DecodeOptions& options,
                 Purpose purpose = Purpose::kPrinting, const MacroOptions& macros = {});

/// --table
class TableOption {
 public:
  void declare(Arguments& arguments);

  /// The table in the file that was named, if one was.
  std::optional<Table> load() const;

  /// For commands with no image to go by: the named table, or else the one built in for `arch`.
  /// Throws Error if there is neither, or if the two disagree. `arch` may be empty.
  Table for_arch(std::string_view arch) const;

 private:
  std::string path_;
};

}  // namespace unkern::cli
