// The directives by which a function's lines add to its module. Both vendors have them.
#pragma once

#include "text/line_reader.h"

namespace unkern {

inline constexpr std::uint64_t kLargestVariable = std::uint64_t{4} << 30;
/// Of what a variable starts with, if that is not all zeros.
inline constexpr std::uint64_t kMostInitialData = 1 << 20;

/// What follows the `.variable` at `at`: "NAME, global|constant, SIZE[, ALIGNMENT][ = DATA]". DATA
/// is a directive such as `.word 1, 2`.
ir::Variable read_variable(LineReader& line, const char* at);

/// Takes a `.variable` or `.new` line to its end. False for any other line.
bool read_growth(LineReader& line, ir::Assembled& function);

/// Blames a variable that states other data, or more alignment, than the module's own of its name,
/// space and size has. `offset` is that one's in its section.
void check_redeclaration(const ir::Variable& variable, Bytes data, std::uint64_t offset,
                         std::uint64_t section_alignment);

}  // namespace unkern
