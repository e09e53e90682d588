#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <unkern/error.h>
#include <unkern/table.h>

namespace unkern {

struct AssembleOptions {
  std::uint64_t base = 0;        ///< the address of each kernel's first instruction
  std::string name = "listing";  ///< what messages call the text
};

/// Bare instruction bytes for lines in the source style. A whole listing gives the code of its
/// kernels, one after another. Throws Error with the line, the column and the cause.
std::vector<std::uint8_t> assemble_raw(std::string_view text, const Table& table,
                                       const AssembleOptions& options = {});

}  // namespace unkern
