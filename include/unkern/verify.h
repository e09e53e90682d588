/// @file
/// The round trip through text, as a check.
#pragma once

#include <cstdint>
#include <string>

#include <unkern/disassemble.h>

namespace unkern {

/// What verify() looked at, and what did not come back.
struct Verification {
  std::uint64_t images = 0;
  std::uint64_t kernels = 0;
  std::uint64_t instructions = 0;
  std::uint64_t raw = 0;          ///< words that the table does not know, printed as .inst
  std::uint64_t differences = 0;  ///< words that did not come back the same
  std::string findings;           ///< a line for each kernel with raw words or differences
  Problems problems;
};

/// Disassembles the selected kernels, assembles the text again and compares the words.
Verification verify(const Binary& binary, const DecodeOptions& options = {});

}  // namespace unkern
