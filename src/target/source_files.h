// Only AMD's code has whole source files: those for llvm-mc.

#pragma once

#include "ir/source_file.h"
#include "text/symbol_table.h"

namespace unkern::target {

/// Whether a text has a directive that only such a file or an AMD listing has.
bool may_be_source_file(std::string_view text);

/// Whether code, with its macros expanded, is such a file and no listing.
bool is_source_file(std::string_view code);

/// Empty if the code is a listing. Otherwise the target that it names, such as `gfx90a:xnack+`, or
/// an empty piece of its first line if it names none. Throws Fault.
std::optional<std::string_view> find_source_target(std::string_view code);

/// Appends its functions, with their lines and the `heading`. The code and its symbols must outlive
/// them and the result.
std::shared_ptr<ir::SourceFile> cut_source_file(std::string_view code, const SymbolTable& symbols,
                                                const ir::Heading& heading,
                                                std::vector<ir::Function>& functions,
                                                Faults& faults);

}  // namespace unkern::target
