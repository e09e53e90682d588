// What `.file` and `.loc` lines say, as a line table of DWARF 4.
#pragma once

#include <map>

#include "target/amdgpu/source/values.h"

namespace unkern::amdgpu::source {

struct Location {
  std::uint64_t offset;  // in its function
  Stated<std::uint32_t> file;
  std::uint32_t line;
  std::uint32_t column;
};

/// What follows `.loc`. Its flags are passed over.
Location read_location(LineReader& line, std::uint64_t offset);

class LineTable {
 public:
  /// What follows a `.file` that has a number.
  void add_file(LineReader& line);

  /// Appends the rows of a function. Returns the offset at which its address belongs.
  std::uint64_t write(std::span<const Location> rows, std::uint64_t size, Buffer& section) const;

 private:
  void write_header(Buffer& section) const;

  std::vector<std::pair<std::string, std::string>> files_;  // each with its directory first
  std::map<std::uint32_t, std::size_t> numbers_;            // in the table, by those of the lines
};

}  // namespace unkern::amdgpu::source
