// Small kernels, from their lines alone.
#pragma once

#include <gmock/gmock.h>

#include <unkern/analysis.h>
#include <unkern/assemble.h>

#include "driver/edit/editing.h"
#include "support/text.h"

namespace unkern::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline std::string kernel_text(std::string_view arch, std::string_view lines) {
  return concat(".target ", arch, "\n.kernel k\n", lines);
}

inline Binary kernel_of(std::string_view arch, std::string_view lines) {
  return load_listing(kernel_text(arch, lines));
}

inline std::string graphs_of(const Binary& binary, GraphFormat format = GraphFormat::kText,
                             bool live = false) {
  std::string text;
  print_graphs(binary, {{}, format, live}, [&](std::string_view more) { text += more; });
  return text;
}

}  // namespace unkern::test
