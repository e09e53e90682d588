// Cutting a function's lines into instructions, labels and directives. What those say is left to
// the target.

#pragma once

#include "ir/function.h"
#include "ir/syntax.h"

namespace unkern {

/// Appends to the function's instructions and marks, which point into `lines`.
void cut_lines(std::string_view lines, const ir::LineSyntax& syntax, ir::Function& function,
               Faults& faults);

/// Takes the label that starts the line, if one does, and returns its name.
std::string_view take_label(std::string_view& line);

/// Whether an instruction's text is `.inst`, or `.inst.plain`.
bool is_raw_word(std::string_view text);

/// Without llvm-mc's comments: from a `;` on, or all of a line that starts with `#`.
std::string_view without_remark(std::string_view line);

/// Takes from `lines` those of a block that was opened at `at`, and its last. Returns those
/// between.
std::string_view take_block(std::string_view& lines, const ir::DirectiveBlock& block,
                            const char* at);

}  // namespace unkern
