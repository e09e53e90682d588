#include "target/amdgpu/source/line_table.h"

#include "target/amdgpu/source/data.h"

namespace unkern::amdgpu::source {
namespace {

enum LineOpcode : std::uint8_t { kCopy = 1, kAdvance, kAdvanceLine, kSetFile, kSetColumn };

// A signed number of this form suits an unsigned operand too.
void append_variable(Buffer& out, std::int64_t number) {
  for (; number < -0x40 || number >= 0x40; number >>= 7) out.push_back(number | 0x80);
  out.push_back(number & 0x7f);
}

}  // namespace

Location read_location(LineReader& line, std::uint64_t offset) {
  const char* at = line.at();
  Location location{offset, {line.unsigned_number(~0U), at}, line.unsigned_number(~0U), 0};
  if (line.at_number()) location.column = line.unsigned_number(~0U);
  line.take_rest();
  return location;
}

void LineTable::add_file(LineReader& line) {
  const std::uint32_t number = line.unsigned_number(~0U);
  std::string directory;
  std::string name = read_string(line);
  if (!line.done() && *line.at() == '"') directory = std::exchange(name, read_string(line));
  line.take_rest();
  // An empty name would end its list.
  const auto or_dot = [](const std::string& text) {
    return text.c_str()[0] != 0 ? text.c_str() : ".";
  };
  files_.emplace_back(or_dot(directory), or_dot(name));
  numbers_[number] = files_.size();
}

void LineTable::write_header(Buffer& section) const {
  constexpr std::size_t kHeaderSizeAt = 6;
  section = {0,  0, 0, 0, 4, 0, 0, 0, 0, 0,            // the size, the version, the header's size
             1,  1, 1, 0, 1,                           // steps and special opcodes, which go unused
             13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};  // the operands of the standard opcodes
  for (const auto& [directory, name] : files_) append(section, as_bytes(directory + '\0'));
  section.push_back(0);
  for (std::size_t i = 0; i < files_.size(); ++i) {
    append(section, as_bytes(files_[i].second + '\0'));
    append_variable(section, static_cast<std::int64_t>(i + 1));
    section.insert(section.end(), 2, 0);  // its time and size are unknown
  }
  section.push_back(0);
  write_at<std::uint32_t>(section, kHeaderSizeAt, section.size() - kHeaderSizeAt - 4, "header");
}

std::uint64_t LineTable::write(std::span<const Location> rows, std::uint64_t size,
                               Buffer& section) const {
  if (section.empty()) write_header(section);
  const auto put = [&](LineOpcode opcode, std::uint64_t operand) {
    section.push_back(opcode);
    append_variable(section, static_cast<std::int64_t>(operand));
  };
  section.insert(section.end(), {0, 9, 2});  // DW_LNE_set_address
  const std::uint64_t address = section.size();
  section.resize(address + 8);
  Location last{0, {~0U, nullptr}, 1, 0};
  for (const Location& row : rows) {
    if (row.offset == size) break;
    if (row.file.value != last.file.value || last.file.at == nullptr) {
      const auto number = numbers_.find(row.file.value);
      if (number == numbers_.end()) blame(row.file.at, "no `.file` line has this number");
      put(kSetFile, number->second);
    }
    put(kAdvance, row.offset - last.offset);
    if (row.line != last.line) put(kAdvanceLine, std::uint64_t{row.line} - last.line);
    if (row.column != last.column) put(kSetColumn, row.column);
    section.push_back(kCopy);
    last = row;
  }
  put(kAdvance, size - last.offset);
  section.insert(section.end(), {0, 1, 1});  // DW_LNE_end_sequence
  write_at<std::uint32_t>(section, 0, section.size() - 4, "header");
  return address;
}

}  // namespace unkern::amdgpu::source
