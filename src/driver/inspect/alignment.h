// Lining up the listings of two builds of a kernel.
#pragma once

#include <unkern/diff.h>

#include "driver/listing/kernel_text.h"

namespace unkern::inspect {

struct AlignedLine {
  char mark;  // ' ' for a line of both, which is shown as the second has it; '-' or '+'
  std::string_view text;
};

/// Labels are no change by themselves. A line that names one is, if it now leads elsewhere.
std::vector<AlignedLine> align(std::span<const listing::TextLine> before,
                               std::span<const listing::TextLine> after, Ignored ignored);

}  // namespace unkern::inspect
